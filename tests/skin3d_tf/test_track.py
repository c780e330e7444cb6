import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from skin3d_tf import cli, methods
from skin3d_tf.body.model import body_model
from skin3d_tf.body.places import Places
from skin3d_tf.paper import correspond
from tests import samples
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan

ROLES = {
    "missed": "1011",
    "new": "0011",
    "vanished": "1100",
    "unseen": "1110",
    "uncovered": "0111",
    "grown": "1111",
    "whole": "1111",
    "slow": "1111",
    "shrunk": "1111",
    "swallowing": "1111",
}
DIAMETERS = {
    "grown": (4, 4, 7, 7),
    "slow": (4, 4.8, 5.7, 6.7),
    "shrunk": (6, 6, 6, 4),
    "whole": (7, 7, 7, 7),
    "swallowing": (7, 7, 7, 7),
}
HOLES = {0: "uncovered", 3: "unseen"}
NAMES = [*ROLES, "=1+1", "<img src=x onerror=alert(1)>", *map(str, range(18))]


def write_visit(folder, index):
    body = samples.body(index).subdivided()
    scale = (1, 1000, 125, 1)[index]  # metres, millimetres, and centimetres that photogrammetry has made too large
    points = dict(zip(NAMES, samples.spread_places(len(NAMES)).of(samples.body(index).vertices)))
    if index in HOLES:
        body = body.subset(np.linalg.norm(body.centres - points[HOLES[index]], axis=1) > 0.035)
    rows = [
        {"id": name, "at": at, "diameter_mm": DIAMETERS.get(name, [4.0] * 4)[index]}
        for name, at in points.items()
        if ROLES.get(name, "1111")[index] == "1"
    ]
    if index == 3:
        rows.append({"id": "part", "at": points["whole"] + [0, 0.005, 0], "diameter_mm": 2.0})
    else:
        rows.append({"id": "swallowed", "at": points["swallowing"] + [0, 0.005, 0], "diameter_mm": 2.0})
    turn = Rotation.from_euler("yx", [index * 2, index % 2 * np.pi / 2])
    write_scan(folder / f"v{index}.ply", Scan(body.moved(scale * turn.apply(body.vertices.copy()))))
    rows = [row | dict(zip("xyz", scale * turn.apply(row["at"]))) for row in rows]
    write_table(folder / f"v{index}.csv", ("id", "x", "y", "z", "diameter_mm"), rows)


def track(folder, visits, *flags, out="out", tables=True):
    """`visits` is their count, or their numbers."""
    scans = [folder / f"v{k}.ply" for k in (range(visits) if isinstance(visits, int) else visits)]
    lesions = ["--lesions=" + ",".join(str(scan.with_suffix(".csv")) for scan in scans)] if tables else []
    return cli.main(["track", *map(str, scans), *lesions, f"--out={folder / out}", *flags])


def by_lesion(path):
    tracks = defaultdict(list)
    for row in samples.rows(path):
        tracks[row["track"]].append(row)
    return {rows[0]["id"].lstrip("'"): rows for rows in tracks.values()}


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Three visits tracked, then a fourth added. Gives the folder, the earlier tracks, and the fits that it took."""
    folder, fits = tmp_path_factory.mktemp("series"), []
    for index in range(4):
        write_visit(folder, index)
    assert not track(folder, 3)
    earlier, fit_body = by_lesion(folder / "out/tracks.csv"), methods.fit_body
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "fit_body", lambda *given, **options: fits.append(1) or fit_body(*given, **options))
        assert not track(folder, 4, "--dates=2020-01-01,2021-01-01,2023-01-01,2024-01-01")
    return folder, earlier, len(fits)


@pytest.fixture
def copied(series, tmp_path):
    return shutil.copytree(series[0], tmp_path / "copy")


def test_four_visits_name_every_lesion_rightly(series):
    tracks = by_lesion(series[0] / "out/tracks.csv")
    statuses = {name: " ".join(row["status"] for row in rows) for name, rows in tracks.items()}
    assert statuses == dict.fromkeys(NAMES, "baseline matched matched matched") | {
        "missed": "baseline unseen matched matched",
        "new": "new matched",
        "vanished": "baseline matched vanished vanished",
        "unseen": "baseline matched matched unseen",
        "uncovered": "baseline matched matched",
        "part": "new",
        "swallowed": "baseline matched matched vanished",
    }
    assert all(row["id"].lstrip("'") in (name, "") for name, rows in tracks.items() for row in rows)
    changed = {
        (name, row["scan"], row["change"]) for name, rows in tracks.items() for row in rows if row["changed"] == "1"
    }
    assert changed == {
        *[("grown", "2", "grew"), ("grown", "3", "grew"), ("slow", "2", "grew"), ("slow", "3", "grew")],
        ("shrunk", "3", "shrank"),
        *[("whole", "3", "split"), ("part", "3", "split"), ("swallowing", "3", "merged"), ("swallowed", "3", "merged")],
    }
    assert float(tracks["shrunk"][3]["diameter_change_mm_per_year"]) == pytest.approx(-2, abs=0.01)
    assert [row["changed"] for row in tracks["vanished"]] == ["", "0", "", ""]


def test_adding_a_visit_keeps_the_tracks_and_fits_only_the_new_scan(series):
    folder, earlier, fits = series
    later = by_lesion(folder / "out/tracks.csv")
    assert fits == 1 and all(later[name][0]["track"] == rows[0]["track"] for name, rows in earlier.items())


def test_a_visit_that_is_left_out_keeps_its_folder(copied, capsys):
    assert track(copied, 3) == 1 and "another --out" in capsys.readouterr().err
    assert (copied / "out/v3/lesions.csv").exists()


def test_a_rerun_without_the_tables_keeps_them_and_does_no_slow_work(copied, monkeypatch):
    before = by_lesion(copied / "out/tracks.csv")
    for stage in ("fit_body", "relax", "link_by_skin"):
        monkeypatch.setattr(methods, stage, None)
    assert not track(copied, 4, "--dates=2020-01-01,2021-01-01,2023-01-01,2024-01-01", tables=False)
    assert by_lesion(copied / "out/tracks.csv") == before


def test_a_mistyped_pin_across_the_body_is_refused(copied, capsys):
    (copied / "mine.csv").write_text("Scan;ID;Earlier_id\n1;5;6\n")
    assert track(copied, 4, f"--pins={copied / 'mine.csv'}") == 1
    assert "cm apart on the skin" in capsys.readouterr().err


def test_a_misspelt_previous_is_an_error(copied, capsys):
    assert track(copied, 2, f"--previous={copied / 'owt'}", out="next") == 1
    assert capsys.readouterr().err.startswith(f"{copied / 'owt'}: no earlier result")


@pytest.mark.parametrize(("units", "status"), [("m", 0), ("1100", 0), ("mm", 1), ("in", 1)])
def test_units_that_no_body_fits_are_refused(copied, units, status, capsys):
    assert track(copied, [0, 3], f"--units={units}", f"--previous={copied / 'out'}", out="next") == status
    assert ("would make it" in capsys.readouterr().err) == bool(status)


def test_sites_carry_isic_terms(series):
    terms = {row["site"].split()[-1]: row["isic_site"] for row in samples.rows(series[0] / "out/tracks.csv")}
    known = {"back": "posterior torso", "leg": "lower extremity", "arm": "upper extremity", "chest": "anterior torso"}
    assert known.items() <= terms.items()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("far,9000,0,0,", "'far' lies"),
        ("grown,0,0,0,", "the id 'grown' is already in row"),
        ("odd,one,0,0,", "x is 'one'"),
    ],
)
def test_a_bad_row_is_named_and_the_earlier_result_stays(copied, line, cause, capsys):
    text, before = (copied / "v1.csv").read_text(), (copied / "out/tracks.csv").read_text()
    (copied / "v1.csv").write_text(text + line)
    assert track(copied, 4) == 1
    assert capsys.readouterr().err.startswith(f"{copied / 'v1.csv'}: row {len(text.splitlines()) + 1}: {cause}")
    assert (copied / "out/tracks.csv").read_text() == before


def test_a_corrected_table_is_never_replaced(copied, capsys):
    (own := copied / "out/v0/lesions.csv").write_text(own.read_text().replace("grown", "renamed"))
    flags = [str(copied / "v0.ply"), str(copied / "v1.ply"), f"--lesions={own},{copied / 'v1.csv'}"]
    assert cli.main(["track", *flags, f"--out={copied / 'out'}"]) == 1 and "another --out" in capsys.readouterr().err
    assert not cli.main(["track", *flags, f"--out={copied / 'next'}", f"--previous={copied / 'out'}"])
    assert by_lesion(copied / "next/tracks.csv")["renamed"][1]["id"] == "grown"


def test_no_lesions_at_either_visit(copied):
    for emptied, statuses in (("v0.csv", {"new", "baseline"}), ("v1.csv", set())):
        (copied / emptied).write_text("id,x,y,z\n")
        assert not track(copied, 2, f"--previous={copied / 'out'}", out="next")
        assert {row["status"] for row in samples.rows(copied / "next/tracks.csv")} == statuses


def test_another_persons_lesions_get_a_message(copied, capsys):
    faces, weights = body_model().template.sample(30, np.random.default_rng(0))
    rows = [
        {"id": str(k)} | dict(zip("xyz", at))
        for k, at in enumerate(Places(faces, weights).of(samples.body(0).vertices))
    ]
    write_table(copied / "v0.csv", ("id", "x", "y", "z"), rows)
    assert (
        track(copied, 2, f"--previous={copied / 'out'}", out="next") == 1
        and "lesions match those of" in capsys.readouterr().err
    )


def test_the_papers_tracker(copied, monkeypatch):
    monkeypatch.setattr(correspond, "LATENT_STEPS", 300)
    monkeypatch.setattr(methods, "link_by_skin", None)
    assert not track(copied, 2, "--config=paper", out="paper")
    assert (
        np.mean(
            [
                rows[1]["id"] == rows[0]["id"]
                for rows in by_lesion(copied / "paper/tracks.csv").values()
                if len(rows) == 2
            ]
        )
        > 0.85
    )


def test_ids_stay_text(series):
    assert "<img src=x" not in (series[0] / "out/report.html").read_text("utf-8")
    assert "'=1+1" in [row["id"] for row in samples.rows(series[0] / "out/v0/lesions.csv")]


def test_the_demo_finds_and_follows_its_own_lesions(skin_demo):
    out, done = skin_demo
    assert not done.returncode and "4 new" in done.stdout
    assert all("%|" in line for line in done.stderr.splitlines() if line.strip("\x1b[A "))  # progress, and no log noise
    table, tracks = samples.rows(out / "tracks.csv"), defaultdict(list)
    for scan in (0, 1):
        true, found = (
            samples.rows(out / f"input/visit{scan}.csv"),
            [row for row in table if row["scan"] == str(scan) and row["id"]],
        )
        gaps, nearest = cKDTree(samples.points(true)).query(samples.points(found))
        assert len(found) == len(set(nearest)) == 60 and gaps.max() < 0.002
        for row, k in zip(found, nearest):
            assert float(row["diameter_mm"]) == pytest.approx(float(true[k]["diameter_mm"]), rel=0.2)
            tracks[row["track"]].append((true[k]["id"], true[k]["diameter_mm"], row["changed"]))
    pairs = [ends for ends in tracks.values() if len(ends) == 2]
    assert len(pairs) == 56 and all(a[0] == b[0] and (a[1] != b[1]) == (b[2] == "1") for a, b in pairs)


def test_a_result_of_release_0_1_0_keeps_its_tables_and_pins_when_a_visit_is_inserted(tmp_path, capsys):
    """Made from two tables, with '5' of the second scan pinned to '6', and '7' to none. Its pages are left out."""
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format1/tracked", tmp_path / "copy")
    write_visit(folder, 2)
    assert track(folder, [0, 2], f"--lesions=,{folder / 'v2.csv'}", tables=False) == 1
    assert "would be lost" in capsys.readouterr().err
    for visits, flags in (([0, 1], []), ([0, 2, 1], [f"--lesions=,{folder / 'v2.csv'},"])):
        assert not track(folder, visits, *flags, tables=False)
        rows = {(visits[int(row["scan"])], row["id"]): row for row in samples.rows(folder / "out/tracks.csv")}
        assert rows[1, "5"]["track"] == rows[0, "6"]["track"] and rows[1, "7"]["status"] == "new"
        assert rows[1, "3"]["track"] == rows[0, "3"]["track"]
