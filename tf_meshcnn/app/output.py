"""Result folders that appear whole or not at all, and never replace a person's work."""

import hashlib
import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tf_meshcnn.app.errors import InputError, about, parsing

RECEIPT = ".written.json"  # the digest of every file, by which a later run knows its own result
DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
ELSEWHERE = "give another --out"


def digest(path: Path) -> str:
    state = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


def _files(folder: Path) -> dict[str, Path]:
    found = (path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink())
    skip = DESKTOP_LITTER | {RECEIPT}
    return {path.relative_to(folder).as_posix(): path for path in found if path.name not in skip}


def _receipt(folder: Path) -> dict:
    if not (folder / RECEIPT).is_file():
        return {"files": {}, "source": None}
    with parsing(folder / RECEIPT, "record of an earlier result"):
        receipt = json.loads((folder / RECEIPT).read_bytes())
        return {"files": dict(receipt["files"]), "source": receipt["source"]}


def check_replaceable(folder: Path, inputs: Iterable[Path] = (), source: Path | None = None) -> None:
    """Raise unless `folder` is absent, empty, or an untouched earlier result that holds none of `inputs`.

    Scanners give every patient's file one name, so a result made from another `source` file is not ours to replace.
    """
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"a file is in the way of the result; {ELSEWHERE}", folder)
    for path in inputs:
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"this input would be replaced by the result; {ELSEWHERE}", path)
    receipt = _receipt(folder)
    if not receipt["files"] and (other := next((p for p in folder.iterdir() if p.name not in DESKTOP_LITTER), None)):
        raise InputError(f"the folder holds other files, such as {other.name}; {ELSEWHERE}", folder)
    for name, path in _files(folder).items():
        if name not in receipt["files"] or path.is_symlink() or digest(path) != receipt["files"][name]:
            raise InputError(f"edited or added since the last run, and would be lost; {ELSEWHERE}", path)
    if source and receipt["source"] and not set(receipt["source"]) & set(_identity(source)):
        raise InputError(f"holds the result for another scan of the same name; {ELSEWHERE}", folder)


def _identity(source: Path) -> list[str]:
    """A scan is the same if its place or its content is. The place is hashed because it may name a patient."""
    return [hashlib.sha256(os.fsencode(source.resolve())).hexdigest(), digest(source)]


@contextmanager
def result_folder(folder: Path, inputs: Sequence[Path] = (), source: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder to write in, which takes the place of `folder` if the block succeeds."""
    with about(folder):
        check_replaceable(folder, inputs, source)
        target = folder.resolve()
        if target == Path.cwd():
            raise InputError(f"a result cannot take the place of the working directory; {ELSEWHERE}")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
        draft, earlier = scratch / "new", scratch / "old"
        try:
            draft.mkdir()
            yield draft
            files = {name: digest(path) for name, path in _files(draft).items()}
            (draft / RECEIPT).write_text(json.dumps({"files": files, "source": source and _identity(source)}))
            check_replaceable(folder, inputs, source)  # someone may have saved an edit meanwhile
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            shutil.rmtree(scratch, ignore_errors=True)


def result_names(paths: Sequence[Path], reserved: Iterable[str] = ()) -> list[str]:
    """A folder name for each input: its stem, with as many of its parents' names as it takes to tell it apart."""
    parts = [[*path.absolute().parent.parts[1:], path.stem.rstrip(". ") or "scan"] for path in paths]
    names, taken = [own[-1] for own in parts], [name.casefold() for name in reserved]

    def clashing() -> list[int]:
        counts = Counter([name.casefold() for name in names] + taken)
        return [k for k, name in enumerate(names) if counts[name.casefold()] > 1]

    for depth in range(2, max(map(len, parts), default=0) + 1):
        for k in (rows := clashing()):
            rivals = [j for j in rows if parts[j][-1].casefold() == parts[k][-1].casefold()]
            if any(parts[j][:-1] != parts[k][:-1] for j in rivals):
                names[k] = "_".join(parts[k][-depth:])
    for k in clashing():
        names[k] += f"_{paths[k].suffix[1:]}"
    while rows := clashing():
        for k in rows:
            names[k] += f"_{k}"
    return names


def find_files(paths: Iterable[Path], suffixes: Iterable[str]) -> list[Path]:
    """Files as given, and those with one of `suffixes` anywhere under each folder, leaving out earlier results."""
    found, wanted = [], set(suffixes)
    for path in paths:
        inside = []
        for folder, subfolders, names in os.walk(path):
            here = Path(folder)
            subfolders[:] = [s for s in subfolders if not s.startswith(".") and not _is_result(here / s)]
            inside += [here / name for name in names if Path(name).suffix.lower() in wanted and name[0] != "."]
        if path.is_dir() and not inside:
            raise InputError(f"the folder holds no {', '.join(sorted(wanted))} files", path)
        found += sorted(inside) or [path]
    return list({path.resolve(): path for path in found}.values())


def _is_result(folder: Path) -> bool:
    return (folder / RECEIPT).exists() and (folder / "report.html").exists()
