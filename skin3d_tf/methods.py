"""Choose the method once: a `Config` becomes the stages that everything else is handed."""

from dataclasses import asdict
from functools import cache, partial

import numpy as np

from skin3d_tf.body.fit import fit_body
from skin3d_tf.body.relax import relax
from skin3d_tf.config import Config
from skin3d_tf.lesions.find import find_in_photograph, find_on_scan
from skin3d_tf.paper.correspond import fit_template
from skin3d_tf.paper.find import find_in_picture, find_lesions
from skin3d_tf.paper.match import Marked, match_scans
from skin3d_tf.shipped import BODY_MODEL, CODED_MODEL
from skin3d_tf.skin.skins import ScannedSkin
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.link import link_by_choice, link_by_skin
from skin3d_tf.tracking.stages import Link, Method, Pair, Side
from tf_meshcnn.app.identity import digest_of, model_identity


def marked(side: Side) -> Marked:
    """A whole body's open lesions, as the paper's matcher takes them."""
    assert isinstance(side.skin, ScannedSkin) and side.fit
    lesions = [side.lesions[k] for k in side.open]
    given = any(lesion.found_by == "table" for lesion in lesions)
    scores = None if given else np.array([lesion.score or 0 for lesion in lesions])
    mm_per_unit = side.skin.mm_per_unit
    return Marked(side.skin.scan.body, side.fit, side.sites.points[side.open] / mm_per_unit, scores, mm_per_unit)


def _paper_link(pair: Pair) -> Link:
    """The paper relates successive scans alone."""
    if not pair.successive:
        return link_by_choice(pair, np.full(len(pair.earlier.open), DUMMY))
    return link_by_choice(pair, match_scans(marked(pair.earlier), marked(pair.later)))


@cache
def _body_models() -> list[str]:
    return [model_identity(BODY_MODEL), model_identity(CODED_MODEL)]


def method_of(config: Config) -> Method:
    """The stages that a configuration asks for."""
    finder_identity = digest_of(asdict(config) | {"model": model_identity(config.model)})
    if config.paper:
        return Method(
            finder_identity,
            identity=digest_of("paper", _body_models()),
            find_on_scan=partial(find_lesions, config=config),
            find_in_photograph=partial(find_in_picture, config=config),
            fit=fit_template,
            agree=lambda template, _: template,
            link=_paper_link,
            takes_parts=False,
        )
    return Method(
        finder_identity,
        identity=digest_of("default", _body_models()),
        find_on_scan=partial(find_on_scan, config=config),
        find_in_photograph=lambda image, mm_per_pixel: find_in_photograph(image, config, mm_per_pixel),
        fit=fit_body,
        agree=relax,
        link=link_by_skin,
        takes_parts=True,
    )
