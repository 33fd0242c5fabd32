import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def encode():
    def as_bytes(pixels, kind="PNG", **settings):
        image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
        image.save(buffer := io.BytesIO(), kind, **settings)
        return buffer.getvalue()

    return as_bytes


@pytest.fixture
def rgb():
    return np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


@pytest.fixture
def pack(tmp_path):
    """pack(kind, files) gives a folder, tar, tar.gz or stream. A dict as content becomes JSON."""

    def build(kind, files):
        files = {
            name: json.dumps(data).encode() if isinstance(data, dict) else data
            for name, data in files.items()
        }
        path = tmp_path / f"crops{len(list(tmp_path.iterdir()))}.{kind}"
        if kind == "folder":
            for name, data in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(data)
            return path
        with tarfile.open(path, "w:gz" if kind == "tar.gz" else "w") as archive:
            for name, data in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return _Pipe(path.read_bytes()) if kind == "stream" else path

    return build


class _Pipe:
    """Can only be read forwards, once."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read
