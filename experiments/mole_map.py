"""Two visits of twelve generated photographs round a trunk, with lesions whose fates are known."""

from pathlib import Path

import numpy as np
from PIL import Image

from experiments import trunk
from skin3d_tf.synthesis.drawing import Random
from skin3d_tf.synthesis.skin import add_sun_damage, bare_skin, random_tone
from skin3d_tf.synthesis.stamps import drawn_stamp

DIAMETERS_MM = (3.5, 7.0)
# Each fate of the mole map's lesions, with their sizes at the two visits.
FATES = {"new": (0, 1), "vanished": (1, 0), "changed": (1, 1.4), "stable": (1, 1)}
MAP_PLACES_MM = np.array([(x, y) for x in np.arange(32, trunk.AROUND_MM, 64) for y in (200, 320, 440, 560)])
HEIGHTS_MM = (270, 490)
SIDES = 6


def write_map(folders: list[Path], fates: list[str], rng: Random) -> list[trunk.View]:
    """Returns the views in the order of the captures."""
    bare = add_sun_damage(rng, bare_skin(rng, trunk.SKIN_PX, random_tone(rng), []), trunk.TEXEL_MM)
    lesions = [(drawn_stamp(rng), rng.uniform(*DIAMETERS_MM)) for _ in fates]
    views = []
    for visit, folder in enumerate(folders):
        folder.mkdir(exist_ok=True)
        skin = bare.astype("f4")
        for (stamp, diameter_mm), place, fate in zip(lesions, MAP_PLACES_MM, fates):
            if size := FATES[fate][visit]:
                trunk.add_lesion(skin, stamp, place / trunk.TEXEL_MM, size * diameter_mm / trunk.TEXEL_MM)
        for number in range(SIDES * len(HEIGHTS_MM)):
            turn = 2 * np.pi * number / SIDES + rng.normal(0, 0.12)
            views.append(view := trunk.View(turn, HEIGHTS_MM[number // SIDES], rng.uniform(0.25, 0.33)))
            Image.fromarray(view.photograph(skin, rng)).save(folder / f"{number}.jpg", quality=90)
    return views
