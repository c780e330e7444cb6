"""The figures of tracking: python -m experiments.figures.tracking --data=DATA --out=DIR

DATA holds `lesions` (close-ups with masks), `photos` (backs with masks and marked moles) and `bodies` (real bodies in
correspondence).
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from absl import flags
from scipy.spatial import cKDTree

from experiments import freckled, program
from experiments.corresponding_bodies import visit_pairs
from experiments.freckled import Revisit, Taking
from skin3d_tf.follow import follow
from skin3d_tf.synthesis.stamps import read_photographs
from skin3d_tf.tracks import Track, list_tracks
from skin3d_tf.visit import Source
from tf_meshcnn.app.reading.tables import read_table
from tf_meshcnn.app.running.progress import progress

PAIRS = flags.DEFINE_integer("pairs", 1, "Pairs of visits for each row.", lower_bound=1)
SPLIT = flags.DEFINE_enum("split", "test", ("train", "val", "test"), "The patients whose lesions are planted.")
GROUPS = ["bodies", "photographs", "given"]
ONLY = flags.DEFINE_multi_enum("only", GROUPS, GROUPS, "The tables to make.")
SAME_MM = 3.0
MARKED_WITHIN_PX = 30
CONFIDENCE_STEPS = (0, 0.9, 0.99, 0.999, 1)
GIVEN_LESIONS = (67, 250)
GIVEN_PAIRS = 5
USUAL = Taking()
BODIES = {
    "Whole bodies": (USUAL, USUAL, 80),
    "The second blurred": (USUAL, Taking(texel_mm=0.75, blur_texels=1.2), 80),
    "The second with pen rings, at 1.25 times the size": (USUAL, Taking(rings=True, scale=1.25), 80),
    "A whole body, then its back": (USUAL, Taking(part=(0.05, 0.5)), 24),
    "Two scans of a back": (Taking(part=(0.0, 0.45)), Taking(part=(0.1, 0.52)), 24),
}

Choice = tuple[float, bool]  # a match's confidence, and whether it is right


def _alarm(track: Track) -> str | None:
    later = track[1]
    return later.status if later.status in ("new", "vanished") else "grown" if later.change.kinds else None


def score(revisit: Revisit, tracks: list[Track]) -> tuple[Counter, list[Choice]]:
    """Counts of right and false alarms, and every match."""
    places = []
    for visit, on_skin in enumerate(revisit.on_skin):
        seen = {number: track[visit].point for number, track in enumerate(tracks) if track[visit].lesion}
        places.append(dict(zip(seen, on_skin(np.array(list(seen.values()))))))
    gaps = {
        number: np.linalg.norm(place - places[1][number]) for number, place in places[0].items() if number in places[1]
    }
    choices = [(tracks[number][1].confidence, bool(gap < SAME_MM)) for number, gap in gaps.items()]
    apart = [place for number, place in places[1].items() if number not in gaps]
    earlier_apart = [place for number, place in places[0].items() if number not in gaps]
    unjoined = (cKDTree(earlier_apart).query(apart)[0] < SAME_MM).sum() if apart and earlier_apart else 0
    tally = Counter(matches=len(choices), wrong=sum(not right for _, right in choices), unjoined=int(unjoined))
    tally.update(f"true {fate}" for fate in revisit.fates)

    planted = cKDTree(revisit.places_mm)
    found = set()
    for number, track in enumerate(tracks):
        if alarm := _alarm(track):
            gap, nearest = planted.query(places[1].get(number, places[0].get(number)))
            if gap < SAME_MM and revisit.fates[nearest] == alarm:
                found.add(nearest)
            else:
                tally[f"false {alarm}"] += 1
    tally.update(f"found {revisit.fates[k]}" for k in found)
    return tally, choices


def _row(name: str, tally: Counter) -> dict[str, object]:
    row: dict[str, object] = {
        "Visits": name,
        "Matches": tally["matches"],
        "Wrong": tally["wrong"],
        "Not joined": tally["unjoined"],
    }
    for fate in ("new", "vanished", "grown"):
        row[f"{fate.title()} found"] = f"{tally[f'found {fate}']} of {tally[f'true {fate}']}"
    return row | {
        "False new, vanished, changed": ", ".join(str(tally[f"false {fate}"]) for fate in ("new", "vanished", "grown"))
    }


def _rows(makers: dict[str, Callable[..., Revisit]]) -> tuple[list[dict[str, object]], list[Choice]]:
    rows = []
    choices = []
    for number, (name, make) in enumerate(progress(makers.items(), "rows")):
        tally: Counter = Counter()
        for pair in range(PAIRS.value):
            revisit = make(np.random.default_rng([number, pair, len(SPLIT.value)]))
            own, matches = score(revisit, list_tracks(follow([Source(path) for path in revisit.paths])))
            tally += own
            choices += matches
        rows.append(_row(name, tally))
    return rows, choices


def body_rows(data: Path, scratch: Path) -> tuple[list[dict[str, object]], list[Choice]]:
    stamps = read_photographs(data / "lesions", SPLIT.value).stamps
    return _rows({name: partial(freckled.bodies, scratch, own[:2], stamps, own[2]) for name, own in BODIES.items()})


def photograph_rows(data: Path, scratch: Path) -> tuple[list[dict[str, object]], list[Choice]]:
    stamps = read_photographs(data / "lesions", SPLIT.value).stamps
    original = min((data / "photos").glob("*.jpg"))
    return _rows({"Two views of a real photograph": partial(freckled.photographs, scratch, original, stamps, 24)})


def given_rows(data: Path, scratch: Path) -> tuple[list[dict[str, object]], list[Choice]]:
    """Real bodies without a texture, whose lesions have one id at both visits."""
    rows: list[dict[str, object]] = []
    choices = []
    for count in GIVEN_LESIONS:
        tally: Counter = Counter()
        for sources in visit_pairs(data / "bodies", scratch, GIVEN_PAIRS * PAIRS.value, count):
            tracks = list_tracks(follow(sources))
            earlier = {before.lesion.id for before, _ in tracks if before.lesion}
            for before, after in tracks:
                if after.lesion:
                    right = bool(before.lesion and before.lesion.id == after.lesion.id)
                    new = after.lesion.id not in earlier
                    tally.update(
                        old=not new,
                        right=right,
                        new=new,
                        called=after.status == "new",
                        hit=new and after.status == "new",
                    )
                    choices += [(after.confidence, right)] if before.lesion else []
        shares = {"Matched": ("right", "old"), "New: recall": ("hit", "new"), "New: precision": ("hit", "called")}
        rows.append(
            {"Lesions": count} | {name: tally[top] / max(tally[bottom], 1) for name, (top, bottom) in shares.items()}
        )
    return rows, choices


def real_pair_row(folder: Path) -> dict[str, object]:
    """Two photographs of one back, taken in different clothes. NAME.csv marks some moles (mole, x, y)."""
    paths = sorted(folder.glob("*.jpg"))
    tracks = list_tracks(follow([Source(path) for path in paths]))
    owners = []
    for visit, path in enumerate(paths):
        table = read_table(path.with_suffix(".csv"), ("mole", "x", "y"))
        seen = [number for number, track in enumerate(tracks) if track[visit].lesion]
        gaps, nearest = cKDTree([tracks[k][visit].point[:2] for k in seen]).query(
            np.c_[table.numbers("x"), table.numbers("y")]
        )
        owners.append(
            {row["mole"]: seen[k] if gap < MARKED_WITHIN_PX else None for row, gap, k in zip(table.rows, gaps, nearest)}
        )
    both = owners[0].keys() & owners[1].keys()
    joined = sum(owners[0][mole] is not None and owners[0][mole] == owners[1][mole] for mole in both)
    counts = Counter(track[1].status for track in tracks) + Counter(
        changed=sum(bool(track[1].change.kinds) for track in tracks)
    )
    return {"Marked moles joined": f"{joined} of {len(both)}"} | {
        name.title(): counts[name] for name in ("matched", "changed", "new", "vanished", "unseen", "baseline")
    }


def reliability(name: str, choices: list[Choice]) -> list[dict[str, object]]:
    table = np.array(choices, float)
    steps = np.searchsorted(CONFIDENCE_STEPS[1:-1], table[:, 0], "right")
    return [
        {
            "Skin": name,
            "Confidence": f"{low} to {high}",
            "Matches": len(own),
            "Mean confidence": own[:, 0].mean(),
            "Right": own[:, 1].mean(),
        }
        for step, (low, high) in enumerate(pairwise(CONFIDENCE_STEPS))
        if len(own := table[steps == step])
    ]


def main() -> None:
    data = Path(program.DATA.value)
    with tempfile.TemporaryDirectory() as scratch:
        skins = "Freckled bodies", "Photographs", "No texture"
        for name, skin, measure in zip(GROUPS, skins, (body_rows, photograph_rows, given_rows)):
            if name in ONLY.value:
                rows, choices = measure(data, Path(scratch))
                program.publish(rows, f"{name}.csv")
                program.publish(reliability(skin, choices), f"{name}-reliability.csv")
    if "photographs" in ONLY.value:
        program.publish([real_pair_row(data / "photos")], "real.csv")


if __name__ == "__main__":
    program.run(main)
