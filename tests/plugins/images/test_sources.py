import gzip
import io
import os
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heldout import InputError
from heldout_images import STORED, DecodingNotice, Images, archive, decode, decoding

MARKER = ".spacr_crop_format.json"
ARCHIVES = ["tar", "tar.gz", "stream"]
KINDS = ["folder", *ARCHIVES]


@pytest.fixture
def reversed_in(pack, encode, rgb):
    """The names that come out with reversed channels. The other files are packed last."""

    def find(kind, names, others, **settings):
        source = pack(kind, dict.fromkeys(names, encode(rgb)) | others)
        decoded = dict(Images(source, **settings))
        assert sorted(decoded) == sorted(names)
        if kind == "folder":
            for name in names:
                assert_array_equal(decode(source / name, **settings), decoded[name])
        return [name for name in names if np.array_equal(decoded[name], rgb[..., ::-1])]

    return find


@pytest.mark.parametrize("kind", KINDS)
def test_each_folder_follows_its_marker(reversed_in, kind):
    names = ["a/1.png", "b/1.png", "c/1.PNG"]
    others = {f"a/{MARKER}": {"spacr_crop_format": 2}, f"b/{MARKER}": {"spacr_crop_format": 3}}
    others |= {"a/._1.png": b"fork", ".cache/1.png": b"thumbnail", "notes.txt": b"text"}
    assert reversed_in(kind, names, others) == ["a/1.png"]
    assert reversed_in(kind, names, others, crop_format=2) == names
    assert reversed_in(kind, names, others, crop_format=1) == []
    assert reversed_in(kind, names, others, policy=STORED) == []


@pytest.mark.parametrize("kind", KINDS)
def test_files_that_a_migration_has_not_reached_keep_their_format(reversed_in, kind):
    names = ["a.png", "b.png", "c.png", "d.png"]
    progress = {"from": 2, "done_through": "c.png", "unconverted": ["a.png"]}
    under_way = {MARKER: {"spacr_crop_format": 3, "migration": progress}}
    assert reversed_in(kind, names, under_way) == ["a.png", "d.png"]
    done = {MARKER: {"spacr_crop_format": 3, "migrated_from": 2, "unconverted": ["d.png"]}}
    assert reversed_in(kind, names, done | {"b.png.spacr_v2": b""}) == ["b.png", "d.png"]


def test_inheritance(reversed_in):
    names = ["train/x/1.png", "test/y/1.png", "other/x/1.png"]
    own = {f"test/y/{MARKER}": {"spacr_crop_format": 3}}
    split = {MARKER: {"spacr_crop_format": 2, "split": "train/test"}}
    assert reversed_in("folder", names, split | own) == ["train/x/1.png"]
    assert reversed_in("folder", names, {MARKER: {"spacr_crop_format": 2}}) == []
    assert reversed_in("tar", names, split | own) == ["train/x/1.png", "other/x/1.png"]


@pytest.mark.parametrize("text", [b"{", b"[]", b"\xff", {"spacr_crop_format": 9}, {}])
def test_a_corrupt_marker(reversed_in, text):
    with pytest.warns(DecodingNotice, match="is ignored"):
        assert reversed_in("folder", ["a.png"], {MARKER: text}) == []
    with pytest.raises(InputError, match=f"{MARKER}: the format marker is invalid"):
        reversed_in("tar", ["a.png"], {MARKER: text})
    assert reversed_in("tar", ["a.png"], {MARKER: text}, policy=STORED) == []


def test_a_marker_too_late_for_a_stream_is_refused(reversed_in, pack, encode, rgb, monkeypatch):
    monkeypatch.setattr(archive, "LOOKAHEAD_BYTES", 0)
    marker = {MARKER: {"spacr_crop_format": 2}}
    with pytest.raises(InputError, match=r"a\.png: it was decoded as format 1 before its marker"):
        reversed_in("tar.gz", ["a.png"], marker)
    assert reversed_in("tar", ["a.png"], marker) == ["a.png"]
    in_time = Images(pack("stream", marker | {"./a.png": encode(rgb)}))
    assert_array_equal(dict(in_time)["a.png"], rgb[..., ::-1])


@pytest.mark.parametrize("kind", KINDS)
def test_order_holds_across_windows_and_threads(pack, encode, kind, monkeypatch):
    monkeypatch.setattr(decoding, "_WINDOW_IMAGES", 24)
    crops = np.random.default_rng(0).integers(0, 256, (50, 64, 48, 3), np.uint8)
    images = Images(pack(kind, {f"{n:02}.png": encode(crop) for n, crop in enumerate(crops)}))
    assert_array_equal([pixels for _, pixels in images], crops)
    assert images.total == (50 if kind in ("folder", "tar") else None)


@pytest.mark.parametrize("kind", KINDS)
def test_faults_are_named(pack, encode, rgb, kind):
    with pytest.raises(InputError, match=r"sub/bad\.png cannot be decoded"):
        list(Images(pack(kind, {"a.png": encode(rgb), "sub/bad.png": b"text"})))
    with pytest.raises(InputError, match=r"a\.png is too large"):
        list(Images(pack(kind, {"a.png": encode(rgb)}), max_pixels=5))
    with pytest.raises(InputError, match="holds no images"):
        list(Images(pack(kind, {"notes.txt": b""})))


def test_a_damaged_archive_loses_no_image_silently(pack, encode, rgb):
    files = {"a.png": encode(rgb), "b.png": encode(rgb)}
    whole = (path := pack("tar", files)).read_bytes()
    zipped = pack("tar.gz", files).read_bytes()
    cut = [whole[:length] for length in (0, 600, 1024, 1100, 1600)]
    wrong_sum = zipped[:-8] + bytes(4) + zipped[-4:]
    for data in (*cut, whole[:1030] + b"?" + whole[1031:], zipped[:-30], wrong_sum):
        path.write_bytes(data)
        with pytest.raises(InputError, match=r"[Pp]ack it again"):
            list(Images(path))


def test_images_past_a_blank_header_are_not_lost(pack, encode, rgb):
    whole = (path := pack("tar", {"a.png": encode(rgb), "b.png": encode(rgb)})).read_bytes()
    joined = whole + pack("tar", {"c.png": encode(rgb)}).read_bytes()
    for data in (joined, gzip.compress(joined), whole[:1024] + bytes(512) + whole[1536:]):
        path.write_bytes(data)
        for source in (path, io.BytesIO(data)):
            with pytest.raises(InputError, match="data follows its end"):
                list(Images(source))


def test_a_stream_is_read_once(pack, encode, rgb):
    stream, file = (Images(pack(kind, {"a.png": encode(rgb)})) for kind in ("stream", "tar"))
    assert [len(list(images)) for images in (file, file, stream)] == [1, 1, 1]
    with pytest.raises(InputError, match="has been read"):
        list(stream)


def test_nothing_is_extracted(pack, encode, rgb, tmp_path, monkeypatch):
    source = pack("tar", {"../up.png": encode(rgb)})
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    assert list(dict(Images(source))) == ["../up.png"]
    assert sorted(tmp_path.rglob("*")) == [source, work]


def test_links_and_repeated_names(pack, encode, rgb, tmp_path):
    folder = pack("folder", {"a.png": encode(rgb)})
    os.link(folder / "a.png", folder / "b.png")
    (folder / "c.png").symlink_to("a.png")
    (folder / "loop").symlink_to(".")
    assert list(dict(Images(folder))) == ["a.png", "b.png", "c.png"]

    def packed(mode, *names):
        with tarfile.open(tmp_path / "links.tar", mode) as tar:
            for name in names:
                tar.add(folder / name, name)
        return dict(Images(tmp_path / "links.tar"))

    assert_array_equal(packed("w", "a.png", "b.png")["b.png"], rgb)
    for mode, other, message in (
        ("w:gz", "b.png", "hard link"),
        ("w", "c.png", "link or device"),
        ("w", "a.png", "this name twice"),
    ):
        with pytest.raises(InputError, match=f"{other}: .*{message}"):
            packed(mode, "a.png", other)


def _fields(member):
    return member.name, member.type, member.size, member.offset_data


@pytest.mark.parametrize("layout", ["USTAR", "GNU", "PAX"])
def test_headers_are_read_as_tarfile_reads_them(layout, encode, rgb, tmp_path):
    names = ["a.png", "n" * 96 + ".png", "d" * 90 + "/" + "e" * 40 + ".png", "with space.png"]
    names += ["größe/細胞.png", "é" * 48 + ".png", "caf\udce9.png"]
    if layout != "USTAR":
        names += ["n" * 97 + ".png", "d" * 99 + "/" + "e" * 200 + ".png", "x" * 120 + "é.png"]
    names.append("z.png")
    path = tmp_path / "crops.tar"
    with tarfile.open(path, "w", format=getattr(tarfile, f"{layout}_FORMAT")) as tar:
        for position, name in enumerate(names):
            fillers = {f"{position}.txt": bytes(256 * position), name: encode(rgb + position)}
            for each, data in fillers.items():
                member = tarfile.TarInfo(each)
                member.size, member.mtime = len(data), position / 2  # a fraction needs pax
                member.uname = "josé" if position == 3 else "user"
                tar.addfile(member, io.BytesIO(data))
        tar.add(tmp_path, "folder.png", recursive=False)
    with tarfile.open(path) as theirs, archive._open(path) as ours:
        assert list(map(_fields, ours)) == list(map(_fields, theirs))
    decoded = dict(Images(path))
    assert list(decoded) == names
    assert_array_equal(list(decoded.values()), [rgb + position for position in range(len(names))])


def test_a_change_to_any_byte_of_an_ordinary_header_is_noticed(pack, encode, rgb):
    whole = (path := pack("tar", {"a.png": encode(rgb), "b.png": encode(rgb)})).read_bytes()
    for at in {*range(1024, 1536)} - {1024 + 154, 1024 + 155}:  # the checksum's own ending
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="pack it again"):
            list(Images(path))
