"""Photographs and dermoscopy in DICOM files. Nothing about the patient is read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from tf_meshcnn.app.errors import InputError

SUFFIXES = (".dcm", ".dicom")
MARK_AT = 128
MARK = b"DICM"
PHOTOGRAPHIC = ("XC", "DMS", "ES", "GM", "OT", "SC", "")  # modalities: a camera, a dermoscope, and so on
DATES = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "SeriesDate", "StudyDate")  # the most exact first
# What converters write when they know no spacing: 1 mm, or the dots of a screen or of paper.
PLACEHOLDERS_MM = (1.0, 25.4 / 72, 25.4 / 96)
SQUARE = 0.005  # the share by which a square pixel's sides may differ


def is_dicom(file: BinaryIO) -> bool:
    file.seek(MARK_AT)
    mark = file.read(len(MARK))
    file.seek(0)
    return mark == MARK


def read_header(path: Path) -> Any:
    """A file's attributes without its pixels, or None if it is not DICOM."""
    with path.open("rb") as file:
        if not is_dicom(file):
            return None
        import pydicom

        return pydicom.dcmread(file, stop_before_pixels=True)


def spacing_mm(header: Any) -> np.ndarray | None:
    """A pixel's height and width on the skin, if stated. Imager Pixel Spacing is the sensor's, and so is not used."""
    stated = np.array(header.get("PixelSpacing") or [], float).ravel()
    if len(stated) != 2 or not (np.isfinite(stated) & (stated > 0)).all():
        return None
    return None if any(np.allclose(stated, usual, rtol=1e-3) for usual in PLACEHOLDERS_MM) else stated


def _shown_size(header: Any) -> tuple[int, int]:
    """The width and height at which pixels are square."""
    spacing = spacing_mm(header)
    if spacing is None or spacing.max() < (1 + SQUARE) * spacing.min():
        return header.Columns, header.Rows
    height, width = np.rint(spacing / spacing.min() * [header.Rows, header.Columns])
    return int(width), int(height)


def _in_eight_bits(dataset: Any) -> np.ndarray:
    from pydicom.pixels import apply_color_lut

    try:
        pixels = dataset.pixel_array
    except RuntimeError as error:
        packing = dataset.file_meta.TransferSyntaxUID.name
        raise InputError(f"its pixels, stored as {packing}, cannot be decoded; export it as PNG or JPEG") from error
    white = 2**dataset.BitsStored - 1
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)
        white = np.iinfo(pixels.dtype).max
    if white != 255:
        pixels = np.rint(pixels * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
    return 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels


def open_dicom(file: BinaryIO, check_size: Callable[[int, int], None]) -> Image.Image:
    """The picture, with square pixels and its colour profile. `check_size` gets its width and height beforehand."""
    import pydicom

    dataset = pydicom.dcmread(file)
    modality = dataset.get("Modality") or ""
    if modality not in PHOTOGRAPHIC or "PixelData" not in dataset:
        raise InputError(f"this DICOM file holds no photograph (its modality is '{modality}'); leave it out")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"this DICOM file holds {dataset.NumberOfFrames} frames; export one as a photograph")
    size = _shown_size(dataset)
    check_size(*size)
    image = Image.fromarray(_in_eight_bits(dataset)).resize(size, Image.Resampling.BICUBIC)
    image.info["icc_profile"] = dataset.get("ICCProfile")
    return image
