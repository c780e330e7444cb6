import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from skin3d_tf.skin.images import read_image
from tf_meshcnn.app.errors import InputError

SKIN = (200, 150, 120)
IN_P3 = (192, 152, 124)
IN_ADOBE = (186, 149, 121)
NOISE = np.random.default_rng(0).integers(256, size=(6, 4, 3), dtype=np.uint8)
P3_COLOURANTS = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.292, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}


def profile(colourants):
    """sRGB's ICC profile with other primaries."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in colourants.items():
        (offset,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, offset + 8, *(round(65536 * value) for value in xyz))
    return bytes(data)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "heic", "avif"])
def test_display_p3_is_brought_to_srgb(suffix, tmp_path):
    pillow_heif.register_heif_opener()
    path = tmp_path / f"a.{suffix}"
    Image.new("RGB", (64, 64), IN_P3).save(path, icc_profile=profile(P3_COLOURANTS), quality=100)
    np.testing.assert_allclose(read_image(path)[0, 0].astype(int), SKIN, atol=2)


def test_spaces_that_are_named_without_a_profile(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"}}
    Image.new("RGB", (8, 8), IN_ADOBE).save(tmp_path / "a.jpg", exif=exif, quality=100)
    codes = {"color_primaries": 12, "transfer_characteristics": 13}
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), IN_P3)).save(tmp_path / "a.heic", quality=100, **codes)
    for name in ("a.jpg", "a.heic"):
        np.testing.assert_allclose(read_image(tmp_path / name)[0, 0].astype(int), SKIN, atol=2)


@pytest.mark.parametrize("embedded", [profile({}), b"not a profile"], ids=["sRGB", "broken"])
def test_srgb_and_broken_profiles_change_nothing(embedded, tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.png", icc_profile=embedded)
    assert (read_image(tmp_path / "a.png") == NOISE).all()


@pytest.mark.parametrize(("kind", "white"), [("f4", 1), ("f4", 255), ("u2", 4095), ("u2", 65535)])
def test_deep_grey(kind, white, tmp_path):
    Image.fromarray(np.full((2, 2), 200 / 255 * white).astype(kind)).save(tmp_path / "a.tif")
    assert (read_image(tmp_path / "a.tif") == 200).all()


def test_a_tiff_packed_in_twelve_bits(tmp_path):
    tags = {256: 2, 257: 1, 258: 12, 259: 1, 262: 1, 273: 8, 278: 1, 279: 3}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    content = b"II*\0" + struct.pack("<I", 12) + bytes.fromhex("c8cfff00") + struct.pack("<H", 8) + entries + bytes(4)
    assert read_image(content)[0, :, 0].tolist() == [200, 255]


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_only_photographs_are_turned(suffix, orientation, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(NOISE).save(path := tmp_path / f"a.{suffix}", exif=exif)
    turned = NOISE.swapaxes(0, 1) if orientation > 4 else NOISE
    turned = np.flip(turned, [(), 1, (0, 1), 0][(orientation - 1) % 4])
    np.testing.assert_array_equal(read_image(path), NOISE)
    np.testing.assert_array_equal(read_image(path, upright=True), turned)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a.png", np.zeros((1, 32_768), "u1"), "32,766 pixels a side"),
        ("a.tif", np.full((2, 2), 1e6, "f4"), "no known white"),
        ("a.tif", np.full((2, 2, 3), 0.5, "f4"), "colour in floats"),
        ("a.tif", np.full((2, 2, 3), 3000, "u2"), "12-bit colour"),
        ("a.png", np.full((2, 2, 3), 3000, "u2"), "12-bit colour"),
    ],
)
def test_what_would_be_misread_is_refused(name, pixels, cause, tmp_path):
    cv2.imwrite(str(tmp_path / name), pixels)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / name)


def test_a_raw_file_is_not_read_as_its_thumbnail(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.NEF", "TIFF")
    with pytest.raises(InputError, match="raw file"):
        read_image(tmp_path / "a.NEF")


def test_display_p3_that_avif_and_png_name_by_its_code(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([12, 13, 0, 1]))
    image = Image.new("RGB", (64, 64), IN_P3)
    image.save(tmp_path / "a.png", pnginfo=chunks)
    image.save(tmp_path / "a.avif", quality=100)
    np.testing.assert_allclose(read_image(tmp_path / "a.avif")[0, 0].astype(int), IN_P3, atol=2)
    in_p3 = (tmp_path / "a.avif").read_bytes().replace(b"nclx\0\1", b"nclx\0\x0c")
    for source in (tmp_path / "a.png", in_p3):
        np.testing.assert_allclose(read_image(source)[0, 0].astype(int), SKIN, atol=2)
