"""Weigh what the networks say of a row of crowns, for `numbering` to decode."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logit

from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.shipped import SLOTS
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.finding import pictures
from tf_meshcnn.teeth.finding.numbering import RANKS, WIDTHS_MM, Row

# Chosen on the validation arches and their variations.
SHAPE_WEIGHT = 0.65  # neighbours' pictures overlap, and one mouth's teeth are odd together
SHAPE_FLOOR = 1e-3  # no crown's looks rule out any number
PLACE_WEIGHTS = (0.1, 0.35)  # of the teeth model's slots, on a short row and on a whole arch
PLACE_CROWNS = (5, 10)
PLACE_FLOOR = 0.01
JAW_WEIGHT = 0.5
LEFT_OUT_NATS = -3.0
LEFT_OUT_MM2_PER_NAT = 15.0
SOUND_NATS = 1.0  # one crown in eleven was spoilt for training, which is far more than a cut spoils
# The crowns model sometimes takes a first molar behind a closed gap for a premolar, which its size rules out.
PREMOLARS = np.isin(RANKS, (3, 4))  # by slot
WIDEST_PREMOLAR = (1.3, 1.5)  # times its usual width: one that is turned side-on has the first, and a molar the second
TOO_WIDE_NATS = 3.0
LOWER = fdi.JAWS.index("lower")
LOWER_INCISORS = (slice(6, 8), slice(8, 10))  # the slots of each side's two


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of k crowns in order.

    Attributes:
        classes: (k, *CROWN_CLASSES) log-probabilities, from each crown's picture.
        sound_logits: (k,) of each being one whole crown.
        slots: (k, SLOTS), the shares of the teeth model's votes.
        upper: That model's probability of an upper jaw.
        centres: (k, 3), in millimetres.
        areas_mm2: (k,).
        widths_mm: (k,) along the row.
    """

    classes: np.ndarray
    sound_logits: np.ndarray
    slots: np.ndarray
    upper: float
    centres: np.ndarray
    areas_mm2: np.ndarray
    widths_mm: np.ndarray

    @property
    def sound(self) -> np.ndarray:
        """The probability of each outline holding one whole crown."""
        return expit(self.sound_logits + SOUND_NATS)


def _judged(drawn: np.ndarray, predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """The crowns model's answers, averaged over each picture's four mirror images."""
    views = np.stack([drawn, pictures.mirrored(drawn, "x")])
    views = np.stack([views, pictures.mirrored(views, "y")], 1)
    classes, sound = predictor.judge(views.reshape(-1, *drawn.shape[1:]))
    classes = classes.reshape(2, 2, len(drawn), *classes.shape[1:])
    classes[1] = classes[1, ..., ::-1, :]
    classes[:, 1] = classes[:, 1, ..., ::-1]
    return log_softmax(classes.mean((0, 1)), (1, 2, 3, 4)), sound.reshape(4, -1).mean(0)


def gather(coarse: Mesh, labels: np.ndarray, slots: np.ndarray, upper: float, predictor: Predictor) -> Evidence:
    """Look at two or more crowns, which `labels` numbers from 1 along the row. `slots` and `upper` are passed on."""
    centres, areas = pictures.crown_centres(coarse, labels)
    along = pictures.row_axes(centres)[:, :, 0]
    widths = [np.ptp(coarse.vertices[coarse.faces[labels == k + 1]] @ axis) for k, axis in enumerate(along)]
    classes, sound_logits = _judged(pictures.pictures_of(coarse, labels), predictor)
    return Evidence(classes, sound_logits, slots, upper, centres, areas, np.maximum(widths, 0.5))


def shape_chances(evidence: Evidence) -> np.ndarray:
    """(k, jaw, direction, milk, slot): the probability of each tooth by the crown's picture alone."""
    direction, milk, slot = np.indices((2, 2, SLOTS))
    kind = np.minimum(RANKS[slot] + milk * len(fdi.KINDS), evidence.classes.shape[2] - 1)
    mesial_is_ahead = (slot < SLOTS // 2) ^ direction
    return np.exp(evidence.classes[:, :, kind, mesial_is_ahead, 1 - direction])


def weigh(evidence: Evidence, jaw_nats: float = 0.0) -> Row:
    """The scores to decode. `jaw_nats` is what else speaks for an upper jaw, and may be infinite."""
    sound = evidence.sound.reshape(-1, 1, 1, 1, 1)
    anything = 1 / evidence.classes[0].size
    looks = SHAPE_WEIGHT * np.log(sound * shape_chances(evidence) + (1 - sound) * anything + SHAPE_FLOOR)
    # The teeth model saw the row in one direction only, and on a short row it mostly repeats the frame's guess.
    place_weight = np.interp(len(evidence.slots), PLACE_CROWNS, PLACE_WEIGHTS)
    places = np.stack([evidence.slots, np.zeros_like(evidence.slots)], 1)
    looks += place_weight * np.log(places + PLACE_FLOOR)[:, None, :, None]
    too_wide = np.interp(evidence.widths_mm[:, None] / WIDTHS_MM[RANKS], WIDEST_PREMOLAR, (0, TOO_WIDE_NATS))
    looks[:, :, :, 0] -= (too_wide * PREMOLARS)[:, None, None]
    if len(looks) >= PLACE_CROWNS[1]:
        # The models tell a lower central incisor from a lateral one by its neighbours, and so misjudge it where one is
        # missing. On a whole arch the order says all that there is to know.
        for pair in LOWER_INCISORS:
            looks[:, LOWER, ..., pair] = looks[:, LOWER, ..., pair].max(-1, keepdims=True)
    left_out = LEFT_OUT_NATS + np.log1p(-0.99 * evidence.sound) - evidence.areas_mm2 / LEFT_OUT_MM2_PER_NAT
    upper_nats = jaw_nats + JAW_WEIGHT * logit(np.clip(evidence.upper, 0.002, 0.998))
    jaws = np.minimum([upper_nats, -upper_nats], 0)
    return Row(looks, left_out, jaws, evidence.centres[:, :2], evidence.widths_mm)
