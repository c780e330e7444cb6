"""What a folder without a record is: a result of format 1 or 2, or one whose record was lost.

Those formats list a result's files in a hidden receipt, which e-mail and sync tools leave behind.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tf_meshcnn.app.identity import digest, digest_of
from tf_meshcnn.app.store import names

RECEIPT = ".written.json"
TELLING_FILES = {
    "tracks.csv": names.TRACKS,
    "visits.json": names.LESIONS,
    "finish_line.xyz": names.FINISH_LINE,
    "analysis.csv": names.ANALYSIS,
    "labels.json": names.TEETH,
}
JOINED_TABLES = ("teeth.csv", "lesions.csv")


def _json(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing, or is not ours."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


def _kind(folder: Path, receipt: dict[str, Any]) -> str | None:
    if "tracks.csv" in receipt.get("files", ()):
        return names.TRACKS
    if receipt or (folder / names.REPORT).is_file():
        for name, kind in TELLING_FILES.items():
            if (folder / name).is_file():
                return kind
    if "lesions.csv" in receipt.get("files", ()):
        return names.LESIONS
    manifest = _json(folder / "manifest.json")
    return manifest.get("kind") if "format" in manifest else None


def _scans(folder: Path, receipt: dict[str, Any]) -> list[str]:
    if "source" in receipt:  # format 1 has the first scan alone: the digests of its place and its content
        return (receipt["source"] or [])[1:]
    if receipt:
        return receipt["scans"]
    if scan := _json(folder / names.CORRECTIONS).get("scan"):
        return [scan]
    return [visit["identity"].partition("/")[0] for visit in _json(folder / "visits.json").get("visits", [])]


def _sources(analysis: Path, scans: list[str]) -> list[dict[str, str]]:
    """At revisions unknown. Without a receipt, the folder's name tells one jaw, and there may have been another."""
    first = analysis.with_name(analysis.name.removesuffix("-analysis"))
    scans = scans or [*(scan["digest"] for scan in _json(first / names.RECORD).get("scans", [])), ""]
    return [{"folder": "", "scan": scan, "revision": ""} for scan in scans]


def result_in(folder: Path) -> dict[str, Any] | None:
    """The fields of its `Record`, if the folder is a result."""
    receipt = _json(folder / RECEIPT)
    kind = _kind(folder, receipt)
    if not kind and not receipt:
        return None
    scans = _scans(folder, receipt)
    corrections = {path.name: digest(path) for path in [folder / names.CORRECTIONS] if path.is_file()}
    files = receipt["files"] | {RECEIPT: digest(folder / RECEIPT)} if receipt else corrections
    return {
        "kind": kind,
        "scans": [{"name": "", "digest": scan} for scan in scans],
        "sources": _sources(folder, scans) if kind == names.ANALYSIS else [],
        "summary": receipt.get("summary", ""),
        "revision": digest_of(files),
        "files": files,
        "lists_all": bool(receipt),
    }


def index_in(folder: Path) -> dict[str, Any] | None:
    """Likewise for a batch's index, whose page ended in its own digest and held those of its tables."""
    if not (folder / names.INDEX_PAGE).is_file():
        return None
    content = (folder / names.INDEX_PAGE).read_bytes()
    page, _, seal = content.rpartition(b"\n<!-- ")
    if not seal.startswith(hashlib.sha256(page).hexdigest().encode()):
        return None
    found = {name: digest(folder / name) for name in (names.INDEX_PAGE, *JOINED_TABLES) if (folder / name).is_file()}
    files = {name: own for name, own in found.items() if name == names.INDEX_PAGE or own.encode() in page}
    return {"kind": names.INDEX, "scans": [], "sources": [], "revision": digest_of(files), "files": files}
