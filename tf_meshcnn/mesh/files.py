"""Read and write a mesh in the format of its suffix."""

from pathlib import Path

import numpy as np

from tf_meshcnn.app.errors import InputError, parsing
from tf_meshcnn.mesh.formats import glb, obj, off, ply, stl, vtp
from tf_meshcnn.mesh.scan import MAX_FILE_BYTES, Scan

READERS = {".glb": glb.read, ".obj": obj.read, ".off": off.read, ".ply": ply.read, ".stl": stl.read, ".vtp": vtp.read}
WRITERS = {".obj": obj.write, ".ply": ply.write, ".stl": stl.write}
MAX_COORDINATE = 1e12


def read_scan(path: Path | str) -> Scan:
    """Read a mesh file as it is. Raises `InputError` with the file and the cause if it is not a sound mesh."""
    path = Path(path)
    with parsing(path, f"{path.suffix[1:].upper()} file"), np.errstate(all="ignore"):
        size = path.stat().st_size
        if path.suffix.lower() not in READERS:
            raise InputError(f"not a mesh format that can be read ({', '.join(READERS)})")
        if not size:
            raise InputError("the file is empty")
        if size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        scan = READERS[path.suffix.lower()](path)
        vertices, faces = scan.mesh.vertices, scan.mesh.faces
        if not len(faces):
            raise InputError("the file has no faces")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InputError(f"a face uses a vertex that the file does not have; there are {len(vertices):,}")
        if not (sound := (np.abs(vertices) < MAX_COORDINATE).all(1)).all():
            raise InputError(f"vertex {np.argmin(sound) + 1} has a coordinate that is NaN, infinite or absurdly large")
    return scan


def write_scan(path: Path, scan: Scan) -> None:
    WRITERS[path.suffix.lower()](path, scan)
