import io
import json
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from heldout import InputError
from heldout_images import DECLARED, STORED, Images, decode


@pytest.mark.parametrize("crop_format", [1, 2, 3])
@pytest.mark.parametrize("variant", [DECLARED, STORED, f"{STORED}_legacy_orient"])
def test_pixels_match_spacr(reference, pack, variant, crop_format):
    folder = reference / "decoding"
    expected = json.loads((folder / "expected.json").read_text())["files"]
    policy = variant.removesuffix("_legacy_orient")
    settings = {"policy": policy, "legacy_orient": policy != variant}
    files = {name: (folder / name).read_bytes() for name in expected}
    files[".spacr_crop_format.json"] = {"spacr_crop_format": crop_format}
    ways = [dict(Images(pack(kind, files), **settings)) for kind in ("folder", "tar", "tar.gz")]
    ways.append({n: decode(folder / n, crop_format=crop_format, **settings) for n in expected})
    for decoded in ways:
        assert decoded.keys() == expected.keys()
        for name, pixels in decoded.items():
            assert pixels.dtype == np.uint8
            wanted = expected[name]["decoded"][variant][str(crop_format)]
            assert_allclose(pixels.astype(int), wanted, atol=2 * name.endswith(".jpg"), rtol=0)


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", "<u2"), ("TIFF", ">u2"), ("TIFF", "i4")])
def test_deep_grey_keeps_the_high_byte_or_clips(encode, kind, dtype):
    data = encode(np.array([[0, 256, 1024, 32768, 65535]], dtype), kind)
    assert decode(data).tolist() == [[[level] * 3 for level in (0, 1, 4, 128, 255)]]
    assert decode(data, STORED)[0, :, 0].tolist() == [0, 255, 255, 255, 255]


def test_wide_integers_are_clipped_first(encode):
    data = encode(np.array([[-5, 70_000]], np.int32), "TIFF")
    assert decode(data)[0, :, 0].tolist() == [0, 255]


def test_only_format_2_reverses_and_only_under_the_declared_policy(encode, rgb):
    for crop_format in (1, 2, 3):
        expected = rgb[..., ::-1] if crop_format == 2 else rgb
        assert_array_equal(decode(encode(rgb), crop_format=crop_format), expected)
        assert_array_equal(decode(encode(rgb), STORED, crop_format), rgb)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(encode, rgb, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    across = rgb.transpose(1, 0, 2)
    upright = [rgb, rgb[:, ::-1], rgb[::-1, ::-1], rgb[::-1]]
    upright += [across, across[:, ::-1], across[::-1, ::-1], across[::-1]]
    data, expected = encode(rgb, kind, exif=exif), upright[orientation - 1]
    assert_array_equal(decode(data), expected)
    assert_array_equal(decode(Image.open(io.BytesIO(data))), expected)
    assert_array_equal(decode(data, STORED, legacy_orient=True), expected)
    assert_array_equal(decode(data, STORED), expected if kind == "TIFF" else rgb)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", [DECLARED, STORED])
def test_alpha_is_dropped_and_palettes_are_looked_up(encode, rgb, policy):
    assert_array_equal(decode(encode(np.dstack([rgb, rgb[..., 0]])), policy), rgb)
    assert_array_equal(decode(encode(rgb[..., :2].copy()), policy), rgb[..., [0, 0, 0]])
    indexed = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6))
    indexed.putpalette(rgb.tobytes())
    assert_array_equal(decode(encode(indexed, transparency=b"\0\x80\x10"), policy), rgb)


def png(width, height, depth, colour, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header, packed = struct.pack(">IIBBxxx", width, height, depth, colour), zlib.compress(rows)
    chunks = [(b"IHDR", header), (b"IDAT", packed[:5]), (b"IDAT", packed[5:]), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*pair) for pair in chunks)


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_every_plain_png_gives_pillows_pixels(depth, colour, channels):
    rows = np.random.default_rng(1).integers(0, 256, (10, 1 + 7 * channels * depth // 8), np.uint8)
    rows[:, 0] = np.arange(10) % 5  # every filter
    data = png(7, 10, depth, colour, rows.tobytes())
    assert_array_equal(decode(data, STORED), Image.open(io.BytesIO(data)).convert("RGB"))
    assert_array_equal(decode(data), decode(Image.open(io.BytesIO(data))))


def test_every_kind_of_source_gives_an_array_of_its_own(encode, rgb, tmp_path):
    (path := tmp_path / "a.png").write_bytes(encode(rgb))
    for source in (path, str(path), encode(rgb), io.BytesIO(encode(rgb)), Image.fromarray(rgb)):
        pixels = decode(source)
        assert_array_equal(pixels, rgb)
        assert pixels.flags.writeable and pixels.flags.c_contiguous


@pytest.mark.parametrize("policy", [DECLARED, STORED])
def test_floats(encode, policy):
    def floats(*values):
        return decode(encode(np.array([values], np.float32), "TIFF"), policy)[0, :, 0].tolist()

    assert floats(-3, 0.9, 127.75, 300) == [0, 0, 127, 255]
    assert floats(0, 0) == [0, 0]
    with pytest.raises(InputError, match=r"from 0\.25 to 1, .* would decode black"):
        floats(0.25, 1)
    with pytest.raises(InputError, match="NaN"):
        floats(np.nan, 200)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP"])
def test_a_file_cut_short_is_refused_by_name(encode, tmp_path, kind):
    data = encode(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), kind)
    for length in (0, 12, len(data) // 2):
        (path := tmp_path / "broken.png").write_bytes(data[:length])
        with pytest.raises(InputError, match=r"broken\.png"):
            decode(path)


def test_no_damaged_byte_of_a_png_goes_unnoticed(encode, rgb):
    data = encode(rgb)
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        with pytest.raises(InputError, match="corrupt"):
            decode(damaged)


def test_an_oversized_image_is_refused_before_it_is_unpacked(encode, rgb):
    with pytest.raises(InputError, match="too large: 9,000 × 9,000"):
        decode(png(9_000, 9_000, 8, 2, b""))
    with pytest.raises(InputError, match="too large"):
        decode(png(60_000, 60_000, 8, 4, b""))
    with pytest.raises(InputError, match="raise max_pixels"):
        decode(encode(rgb, "JPEG"), max_pixels=23)


def test_a_stack_is_not_cut_to_its_first_frame(encode, rgb):
    with pytest.raises(InputError, match="several frames"):
        decode(encode(rgb, "TIFF", save_all=True, append_images=[Image.fromarray(rgb)]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((b"", "declared_uint8"), "Did you mean 'declared_uint8_v1'"),
        ((b"", DECLARED, 4), "not a crop format"),
        (("absent.png",), "absent.png cannot be read"),
        ((".",), "not a file"),
        ((np.zeros((2, 2)),), "not an image file"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        decode(*arguments)
