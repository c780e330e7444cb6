"""Read and write images as (height, width, 3) uint8 sRGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from skin3d_tf.skin import dicom
from skin3d_tf.skin.colour_spaces import ROWS_AT_ONCE, in_srgb, named_space
from tf_meshcnn.app.errors import InputError, parsing

SUFFIXES = (
    *(".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"),
    *dicom.SUFFIXES,
)
# Photographs that `read_image` refuses by name. Most raw files would open as TIFF, and give only their thumbnail.
RAW_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2")
UNREADABLE = (*RAW_SUFFIXES, ".jxl")
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "TGA")
MAX_PIXELS = 20_000**2
MAX_SIDE_PX = 32_766  # OpenCV samples no longer image
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a 16K atlas; `opened` applies ours

# Pillow turns a TIFF as it loads it. These undo each orientation.
UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
WHITE_IS_ZERO = 0  # a TIFF's photometric interpretation
TWELVE_BITS = 4095
SAVE_AGAIN = "save it as an 8-bit PNG or JPEG"


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        limits = f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE_PX:,} pixels a side"
        raise InputError(f"{width:,} x {height:,} is over the limit of {limits}; scale it down")


def _open(file: BinaryIO) -> Image.Image:
    if dicom.is_dicom(file):
        return dicom.open_dicom(file, _check_size)
    codes = named_space(file)
    start = file.read(12)
    if start.startswith(b"\xabKTX"):
        raise InputError("its texture is compressed as KTX2; export it with PNG, JPEG or WebP textures")
    formats: tuple[str, ...] = FORMATS
    if start[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ("AVIF", "HEIF")
    try:
        image = Image.open(file, formats=formats)
    except UnidentifiedImageError as error:
        if start[:2] in (b"II", b"MM"):
            raise InputError(f"this kind of TIFF, such as colour in floats, cannot be read; {SAVE_AGAIN}") from error
        raise InputError(f"not an image that can be read, or a damaged one; {SAVE_AGAIN}") from error
    if codes and image.format == "PNG":  # whose cICP chunk overrules a profile
        image.info.pop("icc_profile", None)
    image.info.setdefault("nclx_profile", codes)
    return image


@contextmanager
def opened(source: Path | bytes) -> Iterator[Image.Image]:
    """An image whose header is sound and within the limits. Only DICOM is decoded already."""
    path = source if isinstance(source, Path) else None
    if path and path.suffix.lower() in RAW_SUFFIXES:
        raise InputError("this is a camera's raw file; develop it to JPEG or TIFF first", path)
    with (
        parsing(path, "image"),
        source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file,
        _open(file) as image,
    ):
        _check_size(*image.size)
        yield image


def _grey_in_eight_bits(image: Image.Image, tags: dict) -> Image.Image:
    """Pillow would clip deep grey instead of scaling it. Cameras often store 12 bits in 16, and do not say so."""
    values = np.asarray(image)
    ranges = (1, 255) if image.mode == "F" else (TWELVE_BITS, 65535)
    white = next((white for white in ranges if values.max() <= 1.001 * white), None)
    if white is None or not values.min() >= -0.001 * white:
        raise InputError(f"its values, {values.min():g} to {values.max():g}, have no known white; {SAVE_AGAIN}")
    grey = np.rint(values * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
    inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
    scaled = Image.fromarray(255 - grey if inverted else grey)
    scaled.info["icc_profile"] = image.info.get("icc_profile")
    return scaled


def _check_deep_colour(image: Image.Image) -> None:
    """Pillow keeps the upper byte of 16-bit colour, which for 12-bit values is all but black."""
    if 0 < np.asarray(image)[..., :3].max() <= TWELVE_BITS >> 8:
        raise InputError(f"it holds 12-bit colour in 16 bits, and would be black; {SAVE_AGAIN}")


def _pixels(image: Image.Image) -> np.ndarray:
    """In RGB, and read-only. Taken whole, a large picture is copied twice over, which takes ten times as long."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, ROWS_AT_ONCE):
        rows = pixels[top : top + ROWS_AT_ONCE]
        rows[:] = np.asarray(image.crop((0, top, image.width, top + len(rows))).convert("RGB"))
    pixels.flags.writeable = False
    return pixels


def read_image(source: Path | bytes, *, upright: bool = False) -> np.ndarray:
    """Decode an image.

    Args:
        source: A file, or a file's content.
        upright: Apply the EXIF orientation, which holds for photographs but never for textures.

    Returns:
        (height, width, 3) uint8 sRGB, whatever the file's depth and colour space. Alpha is dropped.

    Raises:
        InputError: It is not a sound image, or is over a limit.
    """
    with opened(source) as image:
        tags = dict(image.getexif()) if image.format == "TIFF" else {}
        is_deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))  # as Pillow names a raw mode
        image.load()
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = _grey_in_eight_bits(image, tags)
        elif is_deep:
            _check_deep_colour(image)
        image = in_srgb(image)
        if not upright and tags.get(ExifTags.Base.Orientation) in UNDO_ORIENTATION:
            image = image.transpose(UNDO_ORIENTATION[tags[ExifTags.Base.Orientation]])
        return _pixels(image)


def encode(image: np.ndarray, kind: str, quality: int = 90) -> bytes:
    """An image as the content of a "JPEG" or "PNG" file."""
    full_colour = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    settings = {"JPEG": (cv2.IMWRITE_JPEG_QUALITY, quality, *full_colour), "PNG": (cv2.IMWRITE_PNG_COMPRESSION, 1)}
    return cv2.imencode(f".{kind}", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings[kind])[1].tobytes()
