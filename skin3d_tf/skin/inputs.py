"""Tell the scans and photographs in a folder from the scans' own textures."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from skin3d_tf.skin import dicom, images
from tf_meshcnn.app.batch import Outcome, gather
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.mesh import files

PICTURES = (*images.SUFFIXES, *images.UNREADABLE, ".gif", ".j2k", ".jp2", ".mpo", ".psd")
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")
DISC_INDEX = "DICOMDIR"


def _has_no_kind(path: Path) -> bool:
    """A picture archive names its files IM0001, or by a row of numbers with points between them."""
    return not any(map(str.isalpha, path.suffix)) and path.name.upper() != DISC_INDEX


def is_picture(path: Path) -> bool:
    """By its suffix, or without one by its first bytes."""
    if not _has_no_kind(path) or not path.is_file():
        return path.suffix.lower() in PICTURES
    with about(path), path.open("rb") as file:
        return dicom.is_dicom(file) or file.read(4).startswith(SIGNATURES)


def _pattern(picture: Path) -> bytes:
    return re.escape(os.fsencode(picture.name).lower())


def _textures_among(pictures: set[Path], mesh: Path) -> set[Path]:
    """Those that a mesh's files name, bump maps included; or those beside it, if it has UVs and names none."""
    named = b" ".join(path.read_bytes() for path in mesh.parent.glob("*.[mM][tT][lL]")).lower()
    claimed = {picture for picture in pictures if re.search(rb"[\s/\\]" + _pattern(picture), named)}
    if claimed == pictures:
        return claimed
    try:
        scan = files.read_scan(mesh)
    except InputError:  # which its own job reports
        return claimed
    own = [material.image for material in scan.materials if material.image]
    if scan.uv is not None and not own:
        return claimed | {picture for picture in pictures if picture.parent == mesh.parent}
    return claimed | pictures & {image.resolve() for image in own if isinstance(image, Path)}


def find_inputs(paths: Iterable[Path]) -> tuple[list[Path], list[Outcome]]:
    """Files as given, and the scans and photographs in each folder; and a failure for each folder that has none.

    Files of kinds that cannot be read are kept, so that each gets its message.
    """
    given = [Path(path) for path in paths]
    numbers = {path.suffix for folder in given for path in folder.rglob("*.[0-9]*") if _has_no_kind(path)}
    suffixes = [*files.READERS, *files.UNREADABLE, *PICTURES, "", *numbers]
    found, failures = gather(given, suffixes, lambda path: is_picture(path) or files.is_scan(path))
    pictures = {path.resolve() for path in found if is_picture(path) and path not in given}
    textures: set[Path] = set()
    for mesh in (path.resolve() for path in found if path.suffix.lower() in files.READERS):
        if near := {picture for picture in pictures - textures if mesh.parent in picture.parents}:
            textures |= _textures_among(near, mesh)
    return [path for path in found if path.resolve() not in textures], failures
