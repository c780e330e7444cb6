"""What a photograph's file says of how it was taken."""

from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from PIL import ExifTags

from skin3d_tf.skin import dicom
from skin3d_tf.skin.images import opened
from tf_meshcnn.app.errors import parsing

# EXIF's plain DateTime is when the file was last changed, and so is not used.
EXIF_DATES = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized)


def _written_dates(path: Path) -> list[object]:
    if (header := dicom.read_header(path)) is not None:
        return [header.get(name) for name in dicom.DATES]
    with opened(path) as image:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    return [tags.get(tag) for tag in EXIF_DATES]


def date_taken(path: Path) -> date | None:
    """The day on which a photograph was taken, by its EXIF or DICOM attributes. None if it states no real day.

    Raises:
        InputError: It is not a sound image.
    """
    with parsing(path, "image"):
        written = _written_dates(path)
    for text in written:
        with suppress(ValueError):  # a camera whose clock was never set writes zeros or blanks
            return datetime.strptime("".join(filter(str.isdigit, str(text)))[:8].ljust(8, "?"), "%Y%m%d").date()
    return None


def stated_mm_per_pixel(path: Path) -> float | None:
    """The scale of what `read_image` gives, if a DICOM file states it. Other files' resolutions are for printing."""
    with parsing(path, "image"):
        header = dicom.read_header(path)
        spacing = None if header is None else dicom.spacing_mm(header)
    return None if spacing is None else float(spacing.min())
