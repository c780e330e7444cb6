"""The rows of `meshcnn`. Arches are real test arches if there is data, and otherwise generated."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from experiments.benchmark.timing import Row, Usage, against_import, command, each_further, installed, timed
from experiments.program import DATA
from experiments.recipes import mouths
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.dies.data.labelled import read_labelled
from tf_meshcnn.mesh.clean import clean
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.simplify import remeshed
from tf_meshcnn.teeth.data.generate import generate_arch

BATCH = 9
FEW_PATIENTS = 20
PREPARED = (41, 37, 46)  # teeth of the first test arch, for which the first three test dies stand in


def _test_files(kind: str) -> list[Path]:
    return sorted(Path(DATA.value, kind, "test").glob("*.ply")) if DATA.value else []


def _written(work: Path, name: str, meshes: list[Mesh], faces: int, count: int) -> list[Path]:
    """STL files of about so many `faces`. A mesh that is used again is scaled a little, so that no two are alike."""
    paths = [work / f"{name}{faces}-{number}.stl" for number in range(count)]
    for number, path in enumerate(paths):
        mesh = remeshed(meshes[number % len(meshes)], faces // 2)
        write_scan(path, Scan(mesh.moved(mesh.vertices * (1 + number // len(meshes) / 500))))
    return paths


def _arches(work: Path, faces: int, count: int) -> list[Path]:
    real = [clean(read_scan(path).mesh)[0] for path in _test_files("dental")[:count]]
    return _written(work, "arch", real or [generate_arch()[0]], faces, count)


def segmenting(work: Path) -> Iterator[Row]:
    paths = _arches(work, 256_000, BATCH)
    one = command("meshcnn", work, "segment", paths[0])
    yield against_import("segment, 256,000 faces", one, 0.4)
    yield against_import(
        "each further one", each_further(one, command("meshcnn", work, "segment", *paths), BATCH), 0.12
    )
    large = command("meshcnn", work, "segment", *_arches(work, 2_560_000, 1))
    yield Row("segment, 2,560,000 faces", large, "256,000 faces", one, 10)
    small = _arches(work, 16_000, 50)
    five = command("meshcnn", work, "segment", *small[:5])
    yield Row("segment, 50 scans of 16,000 faces", command("meshcnn", work, "segment", *small), "5 scans", five, 10)


def two_scans(work: Path) -> Iterator[Row]:
    """Needs data. The later scan is the same arch, meshed otherwise."""
    if not DATA.value:
        return
    pair = [clean(read_scan(path).mesh)[0] for path in _test_files("bites")[:2]]
    bite = command("meshcnn", work, "analyse", *_written(work, "bite", pair, 256_000, 2))
    yield against_import("analyse with the bite, two of 256,000 faces", bite, 1)
    for faces, most in ((256_000, 1), (16_000, None)):
        visits = [_written(work, "visit", pair, own, 1)[0] for own in (faces, faces * 9 // 10)]
        yield against_import(f"compare, two of {faces:,} faces", command("meshcnn", work, "compare", *visits), most)


def studies(work: Path) -> Iterator[Row]:
    paths = _arches(work, 16_000, 10 * FEW_PATIENTS)

    def study(count: int) -> Usage:
        rows = [{"patient": path.stem, "date": "2025-01-01", "file": path.name} for path in paths[:count]]
        write_table(work / "study.csv", list(rows[0]), rows)
        return command("meshcnn", work, "analyse", f"--study={work / 'study.csv'}", out=work / f"study{count}")

    few, many, again = map(study, (FEW_PATIENTS, len(paths), len(paths)))
    yield Row(f"analyse --study, {len(paths)} patients", many, f"{FEW_PATIENTS} patients", few, 10)
    yield Row("the same study again", again, "its first run", many)


def finish_lines(work: Path) -> Iterator[Row]:
    """Needs data."""
    if not (dies := _test_files("dies")):
        return
    one = command("meshcnn", work, "finish-line", dies[0])
    yield against_import("finish-line, a die", one, 0.5)
    batch = command("meshcnn", work, "finish-line", *dies)
    yield against_import("each further die", each_further(one, batch, len(dies)), 0.15)
    mesh = clean(read_scan(dies[0]).mesh)[0]
    large = command("meshcnn", work, "finish-line", *_written(work, "die", [mesh], 10 * len(mesh.faces), 1))
    yield Row("finish-line, ten times the faces", large, "a die", one, 10)
    arch = mouths.read_arch(_test_files("dental")[0])
    for own, most in ((arch, 0.8), (arch.refined().refined(), None)):
        cast = mouths.sectioned(own, dict(zip(PREPARED, map(read_labelled, dies))))
        write_scan(work / "cast.stl", Scan(cast))
        whole = command("meshcnn", work, "finish-line", work / "cast.stl")
        yield against_import(f"finish-line, a cast with three dies, {len(cast.faces):,} faces", whole, most)


def learning(work: Path) -> Iterator[Row]:
    if real := _test_files("dental"):
        source = real[0]
    else:
        mesh, numbers = generate_arch(0.6)
        write_scan(source := work / "labelled.ply", Scan(mesh, face_labels=numbers))
    for count in (2, 20):
        (work / f"labelled{count}").mkdir()
        for patient in range(count):
            shutil.copyfile(source, work / f"labelled{count}" / f"{patient}.ply")
    few = command("meshcnn", work, "build-dataset", work / "labelled2", "--copies=2", out=work / "records")
    yield against_import("meshcnn build-dataset, 2 scans", few)
    many = command("meshcnn", work, "build-dataset", work / "labelled20", "--copies=2")
    yield Row("meshcnn build-dataset, 20 scans", many, "2 scans", few, 10)
    trained = command("meshcnn", work, "train", f"--data={work / 'records'}", "--steps=50")
    yield against_import("meshcnn train, 50 steps", trained)
    yield against_import("meshcnn evaluate, 2 scans", timed(installed("meshcnn"), "evaluate", work / "labelled2"))
    yield against_import("meshcnn export", command("meshcnn", work, "export"))
