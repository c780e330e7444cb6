"""Tracking on real faces and on a generated mole map: python -m experiments.figures.photographs --data=DATA --out=DIR

The faces are real, and are smiling at the first visit. The lesions on them are drawn, and so is all of the mole map.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from absl import flags
from PIL import Image
from scipy.spatial import cKDTree

from experiments import program, trunk
from experiments.mole_map import DIAMETERS_MM, FATES, MAP_PLACES_MM, write_map
from skin3d_tf.follow import follow
from skin3d_tf.skin.images import read_image
from skin3d_tf.synthesis.drawing import Random, to_bytes
from skin3d_tf.synthesis.stamps import drawn_stamp
from skin3d_tf.tracks import Track, list_tracks
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import read_table
from tf_meshcnn.app.running.progress import progress

PEOPLE = flags.DEFINE_integer("people", 14, "How many of the test split's faces are used.", lower_bound=0)
PUPILS_MM = 63.0  # apart, in an adult
PLACES_MM = np.array([[-42, 40], [42, 40], [0, -38]])  # from between the pupils: both cheeks, and the forehead
FOUND_WITHIN_MM = 3.0


def _alarm(track: Track) -> str:
    later = track[1]
    return "changed" if later.change.kinds else later.status if later.status in ("new", "vanished") else ""


def _face(folder: Path, out: Path, rng: Random) -> Counter[str]:
    image = read_image(folder / "neutral_front.jpg") / np.float32(255)
    pupils = np.loadtxt(folder / "neutral_front.txt")[:2]
    px_per_mm = float(np.linalg.norm(pupils[1] - pupils[0])) / PUPILS_MM
    places = pupils.mean(0) + px_per_mm * (PLACES_MM + rng.normal(0, 2, PLACES_MM.shape))
    for place in places:
        trunk.add_lesion(image, drawn_stamp(rng), place, px_per_mm * rng.uniform(*DIAMETERS_MM))
    Image.fromarray(to_bytes(image)).save(out, quality=95)
    tally = Counter({"People": 1, "Drawn": len(places)})
    try:
        tracks = list_tracks(follow([Source(folder / "smiling_front.jpg"), Source(out)]))
    except InputError:
        return tally + Counter(["Refused"])
    for track in filter(_alarm, tracks):
        drawn = np.linalg.norm(places - track[1].point[:2], axis=1).min() < FOUND_WITHIN_MM * px_per_mm
        tally["Called new or changed" if drawn else "False alarms"] += 1
    return tally


def faces(data: Path, out: Path, rng: Random) -> list[dict[str, object]]:
    people = [row for row in read_table(data / "index.csv", ("person", "split", "dark")).rows if row["split"] == "test"]
    tallies: dict[str, Counter[str]] = {"dark": Counter(), "other": Counter()}
    for row in progress(people[: PEOPLE.value], "faces"):
        tallies["dark" if row["dark"] == "1" else "other"] += _face(data / row["person"], out / "face.jpg", rng)
    (out / "face.jpg").unlink(missing_ok=True)
    columns = ("People", "Refused", "Drawn", "Called new or changed", "False alarms")
    return [{"Skin": skin} | {name: tally[name] for name in columns} for skin, tally in tallies.items()]


def mole_map(out: Path, rng: Random) -> list[dict[str, object]]:
    fates = rng.permutation(np.resize(list(FATES), len(MAP_PLACES_MM))).tolist()
    folders = [out / "earlier", out / "later"]
    views = write_map(folders, fates, rng)
    tallies = {fate: Counter({"Drawn": fates.count(fate)}) for fate in (*FATES, "not drawn")}
    told: dict[int, set[str]] = {}
    for track in list_tracks(follow([Source(folder) for folder in folders])):
        seen = next(seen for seen in track if seen.lesion)
        gap, lesion = cKDTree(MAP_PLACES_MM).query(np.nan_to_num(views[seen.capture].on_skin(seen.point[:2])))
        fate = fates[lesion] if gap < FOUND_WITHIN_MM else "not drawn"
        tallies[fate]["Tracks"] += 1
        tallies[fate]["False alarms"] += _alarm(track) not in ("", fate)
        if fate in FATES:
            told.setdefault(lesion, set()).add(_alarm(track) or ("stable" if track[1].change.compared else ""))
    for lesion, verdicts in told.items():
        tallies[fates[lesion]].update({"Listed": 1, "Called so": fates[lesion] in verdicts})
    columns = ("Drawn", "Listed", "Tracks", "Called so", "False alarms")
    return [{"Lesions": fate} | {name: int(tally[name]) for name in columns} for fate, tally in tallies.items()]


def main() -> None:
    out = Path(program.OUT.value)
    program.publish(mole_map(out, np.random.default_rng(0)), "mole-map.csv")
    program.publish(faces(Path(program.DATA.value) / "faces", out, np.random.default_rng(0)), "faces.csv")


if __name__ == "__main__":
    program.run(main)
