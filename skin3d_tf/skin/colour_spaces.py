"""Bring an image's colours to sRGB. A phone's Display P3, taken as sRGB, shifts skin by as much as a real change."""

import io
import re
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.colours import to_linear, to_srgb

LEVELS = np.arange(256) / 255
# Spaces that a file may name without a profile: each level's linear light, and the matrix to linear sRGB that
# follows from the space's primaries and the D65 white that all three share.
DISPLAY_P3 = to_linear(LEVELS), [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]]
ADOBE_RGB = LEVELS ** (563 / 256), [[1.3984, -0.3984, 0], [0.0, 1.0, 0.0], [0, -0.0429, 1.0429]]
ADOBE_INTEROP_INDEX = "R03"  # DCF's mark on a camera's Adobe RGB files, which embed no profile
# Codes of ITU-T H.273, which HEIC, AVIF and PNG use.
P3_PRIMARIES = 12
BT2020_PRIMARIES = 9
HDR_TRANSFERS = (16, 18)
ROWS_AT_ONCE = 64
HEADER_BYTES = 1 << 20
# Pillow reads neither: AVIF's `colr` box, and PNG's `cICP` chunk of four bytes. Both come before the pixels.
AVIF_CODES = re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL)
PNG_CODES = re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL)


def named_space(file: BinaryIO) -> dict[str, int]:
    """The codes by which an AVIF or a PNG names its colour space, under pillow-heif's keys. The file is rewound."""
    start = file.read(HEADER_BYTES)
    file.seek(0)
    pattern = AVIF_CODES if start[4:8] == b"ftyp" else PNG_CODES if start.startswith(b"\x89PNG") else None
    found = pattern.search(start) if pattern else None
    return {"color_primaries": ord(found[1]), "transfer_characteristics": ord(found[2])} if found else {}


def _from_primaries(image: Image.Image, linear: np.ndarray, matrix: list[list[float]]) -> Image.Image:
    pixels = np.array(image.convert("RGB"))
    encoded = np.rint(255 * to_srgb(np.arange(65536) / 65535)).astype(np.uint8)
    light = np.rint(65535 * linear).astype(np.uint16)
    for top in range(0, len(pixels), ROWS_AT_ONCE):
        rows = pixels[top : top + ROWS_AT_ONCE]
        rows[:] = encoded.take(cv2.transform(cv2.LUT(rows, light), np.array(matrix)))
    return Image.fromarray(pixels)


def _from_profile(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    mode = {"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", intent)
    except (OSError, ImageCms.PyCMSError):  # viewers too pass over a profile that is broken or for other channels
        return image
    if mode == "RGB":  # most profiles are sRGB itself, and converting would only cost time
        probe = (51 * np.indices((6, 6, 6))).reshape(3, 1, -1).T.astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 1:
            return image
    return transform.apply(image if image.mode == mode else image.convert(mode))


def _is_marked_adobe(image: Image.Image) -> bool:
    exif = image.getexif()
    if ExifTags.IFD.Interop not in exif.get_ifd(ExifTags.IFD.Exif):
        return False
    return exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == ADOBE_INTEROP_INDEX


def in_srgb(image: Image.Image) -> Image.Image:
    """An 8-bit image in sRGB: itself if it is so already, or does not say."""
    if profile := image.info.get("icc_profile"):
        return _from_profile(image, profile)
    codes = image.info.get("nclx_profile", {})
    if codes.get("color_primaries") == BT2020_PRIMARIES or codes.get("transfer_characteristics") in HDR_TRANSFERS:
        raise InputError("it is an HDR photograph, whose colours cannot be compared; export it as an sRGB JPEG")
    if codes.get("color_primaries") == P3_PRIMARIES:
        return _from_primaries(image, *DISPLAY_P3)
    return _from_primaries(image, *ADOBE_RGB) if _is_marked_adobe(image) else image
