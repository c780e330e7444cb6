"""A zip of one scan with its materials and textures, as phone apps and scanners export it."""

import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.text import decode_text
from tf_meshcnn.mesh.formats.limits import check_expansion
from tf_meshcnn.mesh.scan import Material, Scan

MAX_MEMBERS = 10_000
ENCRYPTED = 0x1  # bits of a member's flags, from PKWARE's APPNOTE 4.4.4
UTF8_NAME = 0x800
# Python unpacks these in bounded steps, and stops at the size that the directory declares.
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def _members(archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The files by name, without the hidden ones that macOS adds."""
    members = {}
    for member in archive.infolist():
        name = member.filename
        if not (name.isascii() or member.flag_bits & UTF8_NAME):
            name = decode_text(name.encode("cp437"))
        path = PurePosixPath(name.replace("\\", "/").lstrip("/"))
        if not member.is_dir() and not any(part.startswith(".") or ":" in part for part in path.parts):
            members[path] = member
    return members


def may_hold(path: Path, suffixes: Sequence[str]) -> bool:
    """False only for a sound zip that has no file with one of `suffixes`."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.suffix.lower() in suffixes for name in _members(archive))
    except (OSError, ValueError, zipfile.BadZipFile):
        return True


def _only_scan(names: Sequence[PurePosixPath], suffixes: Sequence[str], unreadable: Sequence[str]) -> PurePosixPath:
    scans = [name for suffix in suffixes for name in names if name.suffix.lower() == suffix]
    scans = scans or [name for name in names if name.suffix.lower() in unreadable][:1]  # to have it refused by name
    if not scans:
        raise InputError("the zip holds no mesh; if it holds photographs, unpack it and give the folder")
    if len({name.with_suffix("") for name in scans}) > 1:
        examples = ", ".join(name.name for name in scans[:3])
        raise InputError(f"the zip holds {len(scans)} meshes ({examples}); unpack it and give the folder or one file")
    return scans[0]


def _embedded(material: Material, folder: Path, archive: Path) -> Material:
    """The material with its image's bytes. A missing image is named as a file within the archive."""
    if not isinstance(material.image, Path):
        return material
    inside = material.image.resolve().is_relative_to(folder) and material.image.is_file()
    return replace(material, image=material.image.read_bytes() if inside else archive / material.image.name)


def read(path: Path, suffixes: Sequence[str], unreadable: Sequence[str], read_scan: Callable[[Path], Scan]) -> Scan:
    """Unpack into a private temporary folder, and read the one mesh there. `suffixes` are in order of preference."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        members = _members(archive)
        if len(members) > MAX_MEMBERS:
            raise InputError(f"the zip holds over {MAX_MEMBERS:,} files; unpack it and give the scan")
        name = _only_scan(list(members), suffixes, unreadable)
        if any(member.flag_bits & ENCRYPTED or member.compress_type not in METHODS for member in members.values()):
            raise InputError("the zip has a password or an unusual compression; unpack it and give the scan")
        check_expansion(sum(member.file_size for member in members.values()), path.stat().st_size)

        folder = Path(temporary).resolve()
        for own_name, member in members.items():
            member.filename = str(own_name)
            archive.extract(member, folder)
        try:
            scan = read_scan(folder / name)
        except InputError as error:
            raise InputError(f"{name}: {error.cause}") from error
        materials = tuple(_embedded(material, folder, path) for material in scan.materials)
    return replace(scan, materials=materials, companions=())
