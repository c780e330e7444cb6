"""Find the jaws in a scan, in whichever unit shows them; or say why there are none."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logit

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.units import MM_PER_UNIT
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth.file_names import jaw_in_name
from tf_meshcnn.teeth.finding.pieces import Pieces
from tf_meshcnn.teeth.finding.prepare import candidate_units
from tf_meshcnn.teeth.finding.sighting import Sighting, look

LEAST_QUALITY = 0.45  # validation arches and their variations score over this, and other shapes far under
GOOD_QUALITY = 0.8  # no further unit is tried
NAME_NATS = 4.0  # a file's name is taken to give the wrong jaw about once in fifty
SAME_JAW_NATS = 12.0  # two arches that both look this much like one jaw are not a pair
WIDEST_ARCH_MM = 75.0  # between any two teeth
MOST_BODIES = 8
SIGNS = {"upper": 1, "lower": -1, None: 0}


@dataclass(frozen=True, eq=False)
class Jaws:
    """One jaw, or an upper and then a lower. `to_mm` leads from the scan to the millimetres of their parts."""

    units: str
    to_mm: Frame
    sightings: list[Sighting]

    @property
    def quality(self) -> float:
        return max((seen.quality for seen in self.sightings), default=0.0)


def _are_one_arch(first: Sighting, second: Sighting) -> bool:
    centres = np.vstack([seen.frame.undo(seen.crowns.centres) for seen in (first, second)])
    return first.frame.rotation[:, 2] @ second.frame.rotation[:, 2] > 0.3 and pdist(centres).max() < WIDEST_ARCH_MM


def _arches(pieces: Pieces, predictor: Predictor, jaw_nats: float) -> list[Sighting]:
    """A sighting of each arch, or else the best of those that show none. An arch can be in several pieces."""
    bodies = list(range(pieces.bodies.max() + 1))
    if len(bodies) > MOST_BODIES or not predictor.teeth:
        return list(filter(None, [look(pieces.part(bodies), predictor, jaw_nats)]))
    seen = {body: found for body in bodies if (found := look(pieces.part([body]), predictor, jaw_nats))}
    groups: list[list[int]] = []
    for body in (body for body in seen if seen[body].quality >= LEAST_QUALITY):
        if home := next((group for group in groups if _are_one_arch(seen[group[0]], seen[body])), None):
            home.append(body)
        else:
            groups.append([body])
    if not groups:
        return sorted(seen.values(), key=lambda found: -len(found.crowns.centres))[:1]
    arches = [look(pieces.part(group), predictor, jaw_nats) if group[1:] else seen[group[0]] for group in groups]
    return [arch for arch in arches if arch]


def _as_pair(arches: list[Sighting]) -> list[Sighting]:
    """Two arches numbered as an upper and a lower jaw, each being evidence on the other."""
    if len(arches) > 2:
        raise InputError(f"it holds {len(arches)} arches; save each, or each pair of jaws, as a file of its own")
    alone = [arch.numbered(0.0).numbering for arch in arches]
    upper_nats = logit(np.clip([found.upper_chance for found in alone if found], 1e-9, 1 - 1e-9))
    if upper_nats.min() > SAME_JAW_NATS or upper_nats.max() < -SAME_JAW_NATS:
        jaw = "upper" if upper_nats[0] > 0 else "lower"
        raise InputError(f"it holds two {jaw} arches; save each as a file of its own")
    lower, upper = np.argsort(upper_nats)
    margin = upper_nats[upper] - upper_nats[lower]
    pair = arches[upper].numbered(np.inf), arches[lower].numbered(-np.inf)
    return [arch.doubted(1 / (1 + np.exp(-margin))) for arch in pair]


def _refusal(best: Jaws, units_given: bool) -> InputError:
    """What was seen, and what to try."""
    count = max((len(seen.crowns.centres) for seen in best.sightings), default=0)
    die = "for a single prepared tooth, use `meshcnn finish-line`"
    if count == 0:
        return InputError(
            f"not a dental arch: nothing on it is shaped like a crown; a toothless jaw has none, and {die}"
        )
    if count == 1:
        return InputError(f"not a dental arch: it shows one crown, and numbering needs two; {die}")
    units = f"check that it is in {best.units}" if units_given else f"give --units if it is not in {best.units}"
    return InputError(
        f"not a dental arch: it shows {count} bumps that make no row of teeth; "
        f"{units}, save jaws that are fused as two files, or {die}"
    )


def find_jaws(surface: Mesh, predictor: Predictor, *, jaw: str | None, units: str | None, name: str) -> Jaws:
    """The one or two jaws of a clean surface. The keywords are those of `segment`, and so are the errors."""
    jaw_nats = np.inf * SIGNS[jaw] if jaw else NAME_NATS * SIGNS[jaw_in_name(name)]
    tried = []
    for unit_name in candidate_units(surface, units):
        to_mm = Frame(np.eye(3), surface.vertices.mean(0), MM_PER_UNIT[unit_name])
        pieces = Pieces(surface.moved(to_mm.apply(surface.vertices)))
        tried.append(Jaws(unit_name, to_mm, _arches(pieces, predictor, jaw_nats)))
        if tried[-1].quality >= GOOD_QUALITY:
            break
        if tried[-1].sightings and not predictor.teeth:
            return tried[-1]
    best = max(tried, key=lambda jaws: jaws.quality)
    if best.quality < LEAST_QUALITY:
        raise _refusal(tried[0], bool(units))
    if len(best.sightings) == 1:
        return best
    if jaw:
        raise InputError("it holds both jaws; leave out --jaw")
    return Jaws(best.units, best.to_mm, _as_pair(best.sightings))
