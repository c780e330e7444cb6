"""What a method of tracking is made of, and what passes between its stages. Lengths are in millimetres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skin3d_tf.body.fit import BodyFit
from skin3d_tf.body.places import Places, locate
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.skin.atlas import Atlas
from skin3d_tf.skin.skins import Skin
from skin3d_tf.tracking.register.pattern import Pattern
from skin3d_tf.tracking.register.warp import Guess, Sites, Warp
from tf_meshcnn.mesh.core import Mesh

UNSEEN, ABSENT, THERE = range(3)  # what the other visit's skin says of a lesion that has no partner


@dataclass(frozen=True, eq=False)
class Side:
    """One visit of a pair. `sites` and `diameters` have a row for each of its `lesions`.

    `open` lists those whose fate at the other visit is asked. A whole body has a `fit`, and from that its `template`.
    Its millimetres are real ones if it is `scaled`.
    """

    skin: Skin
    find_pattern: Callable[[], Pattern]
    fit: BodyFit | None
    template: Mesh | None
    lesions: list[Lesion]
    sites: Sites
    diameters: np.ndarray
    open: np.ndarray
    scaled: bool = True

    @cached_property
    def pattern(self) -> Pattern:
        return self.find_pattern()

    @cached_property
    def places(self) -> Places:
        assert self.template
        return locate(self.template, self.sites.points, self.sites.normals)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two visits. Unless they are `successive`, a visit between them may have joined the `known` lesions (k, 2).

    They have `anchors` if they were related before, and are asked again about a lesion that a person has added.
    They have an `overlap` if the skin that they share has been found already. They are `among_others` if further
    captures of their visits may show a lesion better.
    """

    earlier: Side
    later: Side
    known: np.ndarray
    successive: bool
    anchors: Warp | None = None
    overlap: Warp | None = None
    among_others: bool = False

    @property
    def whole(self) -> bool:
        return bool(self.earlier.template and self.later.template)

    @property
    def from_any_side(self) -> bool:
        """Whether an arm or the body's edge may lie just beyond the skin that they share."""
        return self.among_others and not self.whole


@dataclass(frozen=True, eq=False)
class Fates(Guess):
    """Lesions at the other visit. `partners` are its lesions, or `DUMMY`, and then `verdicts` say what its skin shows.

    `confidence` is the probability of the partner or the verdict. Around each, the other visit adds a `blur` of that
    variance, which is negative if it is the sharper, and multiplies a spot's darkness by `gain`.
    """

    partners: np.ndarray
    verdicts: np.ndarray
    confidence: np.ndarray
    blur: np.ndarray
    gain: np.ndarray


@dataclass(frozen=True, eq=False)
class Link:
    """The fates of a pair's open lesions, each way. `scale` is the later visit's size over the earlier's.

    Two `close_ups` are taken to show one lesion because they were given together, though their skin does not prove it.
    """

    forward: Fates
    backward: Fates
    scale: float
    shares_skin: bool
    close_ups: bool = False


@dataclass(frozen=True)
class Method:
    """The stages of a method.

    Attributes:
        finder_identity: All that its detections depend on.
        identity: All that its other stages depend on.
        find_on_scan: From an atlas and its millimetres per unit, to lesions.
        find_in_photograph: From an image and its millimetres per pixel, if known, to lesions.
        fit: From a body's surface to the template on it. Raises `NotABody`.
        agree: From a fitted template and the visit before's, to the template that is used.
        link: The matcher.
        takes_parts: Whether `link` can do without templates.
    """

    finder_identity: str
    identity: str
    find_on_scan: Callable[[Atlas, float], list[Lesion]]
    find_in_photograph: Callable[[np.ndarray, float | None], list[Lesion]]
    fit: Callable[[Mesh], BodyFit]
    agree: Callable[[Mesh, Mesh], Mesh]
    link: Callable[[Pair], Link]
    takes_parts: bool
