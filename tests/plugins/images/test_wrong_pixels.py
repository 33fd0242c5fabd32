"""A file gives the pixels that its policy promises, or it is refused."""

import bz2
import gzip
import io
import lzma
import struct
import threading
import zlib
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageFile

import heldout
from heldout import InputError
from heldout.plugin import Decoder
from heldout_images import DECLARED, STORED, DecodingNotice, Images, decode


def tiff(values, *, planar=False, deflate=False, white_is_zero=False):
    """Pillow writes few layouts. `values` are height × width × channels, in the file's type."""
    order, (height, width, channels) = values.dtype.str[0].replace("|", "<"), values.shape
    strips = [x.tobytes() for x in (values.transpose(2, 0, 1) if planar else [values])]
    strips = [zlib.compress(x) for x in strips] if deflate else strips
    sizes = [len(x) for x in strips]
    tags = {
        256: [width],
        257: [height],
        258: [8 * values.itemsize] * channels,
        259: [8 if deflate else 1],
        262: [2 if channels > 1 else int(not white_is_zero)],
        273: np.cumsum([8, *sizes[:-1]]).tolist(),
        277: [channels],
        278: [height],
        279: sizes,
        284: [1 + planar],
        339: ["uif".index(values.dtype.kind) + 1] * channels,
    }
    body, entries = b"".join(strips), b""
    for tag, numbers in tags.items():
        packed = struct.pack(f"{order}{len(numbers)}I", *numbers)
        if len(numbers) > 1:
            body, packed = body + packed, struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI", tag, 4, len(numbers)) + packed
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def samples(dtype, channels=1):
    generator, shape = np.random.default_rng(0), (5, 7, channels)
    if np.dtype(dtype).kind == "f":
        return generator.integers(0, 300, shape).astype(dtype)
    return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype)


@pytest.mark.parametrize("policy", [DECLARED, STORED])
@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "f4"])
def test_every_tiff_layout_is_right_or_refused(kind, policy):
    decoded = 0
    for order, channels, planar, deflate, inverted in product("<>", (1, 3), *[(False, True)] * 3):
        values = samples(order + kind, channels)
        for shown in (values, (values // 2).clip(0).astype(values.dtype)):
            expected = shown.astype(np.int64)
            if kind[1] != "1" and kind != "f4" and (policy == DECLARED or channels == 3):
                expected = expected.clip(0, 65535) >> 8
            expected = expected.clip(0, 255)
            expected = 255 - expected if inverted and channels == 1 else expected
            data = tiff(shown, planar=planar, deflate=deflate, white_is_zero=inverted)
            try:
                pixels = decode(data, policy)
            except InputError:
                continue
            decoded += 1
            assert_array_equal(pixels, np.broadcast_to(expected, pixels.shape))
    assert decoded >= 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (tiff(samples("<u2", 3), planar=True), "separate planes"),
        (tiff(samples(">i2"), deflate=True), "big-endian"),
        (tiff(samples(">f4"), deflate=True), "big-endian"),
        (tiff(samples("<u4")), "2,147,483,648 or more"),
        (tiff(samples("i1")), "negative"),
        (tiff(samples("<u2"), white_is_zero=True), "0 as white"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_refusal_says_why_also_for_an_opened_image(data, message):
    for source in (data, Image.open(io.BytesIO(data))):
        with pytest.raises(InputError, match=message):
            decode(source)


def test_layouts_that_pillow_reads_rightly_still_decode():
    colour, deep = samples("u1", 3), samples("<u2", 3)
    assert_array_equal(decode(tiff(colour, planar=True)), colour)
    assert_array_equal(decode(tiff(deep, planar=True, deflate=True)), deep >> 8)
    grey = samples(">u2")
    assert_array_equal(decode(tiff(grey, deflate=True))[..., :1], grey >> 8)


def test_no_damaged_byte_of_a_deflated_tiff_gives_other_pixels():
    values = np.random.default_rng(0).integers(0, 40, (20, 21, 1), np.uint8)
    data, refused = tiff(values, deflate=True), 0
    for position in range(8, 8 + len(zlib.compress(values.tobytes()))):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        try:
            assert_array_equal(decode(damaged)[..., :1], values)
        except InputError:
            refused += 1
    assert refused > 250


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "BMP", "GIF", "PNG"])
def test_a_cut_file_is_refused_where_the_host_allows_those(encode, monkeypatch, pack, kind):
    data = encode(np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8), kind)
    whole, cut = decode(data), data[: len(data) * 3 // 4]
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_array_equal(decode(data), whole)
    for source in (cut, Image.open(io.BytesIO(cut))):
        with pytest.raises(InputError, match="corrupt"):
            decode(source)
    files = {f"{number}.png": data for number in range(300)} | {"cut.png": cut}
    with pytest.raises(InputError, match=r"cut\.png"):
        list(Images(pack("tar", files)))
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True


def test_the_hosts_other_threads_keep_their_setting(encode, rgb, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    seen, load = [], ImageFile.ImageFile.load

    def look():
        seen.append(bool(ImageFile.LOAD_TRUNCATED_IMAGES))

    def watched(image):
        if not seen:
            look()
            (other := threading.Thread(target=look)).start()
            other.join()
        return load(image)

    data = encode(rgb, "JPEG")
    monkeypatch.setattr(ImageFile.ImageFile, "load", watched)
    decode(data)
    assert seen == [False, True]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_stream_is_checked_to_its_end(encode, rgb, pack, tmp_path, compress):
    data = compress(pack("tar", {"a.bmp": encode(rgb, "BMP")}).read_bytes())
    assert_array_equal(dict(Images(io.BytesIO(data)))["a.bmp"], rgb)
    bad_sum = data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]
    for damaged in (bad_sum, data[:-3]):
        (path := tmp_path / "damaged.tar").write_bytes(damaged)
        for source in (io.BytesIO(damaged), path):
            with pytest.raises(InputError, match="not a whole tar"):
                list(Images(source))


@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bit_data_is_noticed(channels, pack):
    values = samples("<u2", channels) >> 4
    with pytest.warns(DecodingNotice, match="12-bit.*0–15"):
        assert decode(tiff(values)).max() == 15
    with pytest.warns(DecodingNotice, match="crops0.tar.*0–15"):
        list(Images(pack("tar", {"a.tif": tiff(values)})))


def test_a_twelve_bit_png_is_noticed(encode):
    with pytest.warns(DecodingNotice, match="0–15"):
        decode(encode(samples("<u2")[..., 0] >> 4))


@pytest.mark.filterwarnings("error")
def test_other_dark_images_are_not_noticed():
    class Rescaling:
        @heldout.hookimpl
        def heldout_decoders(self):
            return [Decoder("twelve_v1", lambda x, _: np.dstack([np.uint8(np.array(x) >> 4)] * 3))]

    twelve = tiff(samples("<u2") >> 4)
    assert decode(tiff(samples("u1", 3) >> 4)).max() == 15
    assert decode(tiff(samples("<u2") >> 12), STORED).max() == 15
    assert decode(tiff(samples("<u2") * 0)).max() == 0
    with heldout.using(Rescaling()):
        assert decode(twelve, "twelve_v1").max() > 200
    with pytest.raises(DecodingNotice):  # and is not taken for a corrupt file
        decode(twelve)
