"""A visit's captures side by side, as on a contact sheet, so that a page shows the visit as one view."""

from collections.abc import Sequence

import numpy as np

from tf_meshcnn.app.pages import STEPS, Json

GAP = 0.04  # of a cell


def _bounds(view: Json) -> np.ndarray:
    """(2, 3): the lowest and the highest corner."""
    origins, steps = (np.array([part["points"][name] for part in view["parts"]]) for name in ("origin", "step"))
    return np.array([origins.min(0), (origins + STEPS * steps).max(0)])


def _shifted(part: Json, shift: np.ndarray) -> Json:
    return part | {"points": part["points"] | {"origin": (part["points"]["origin"] + shift).tolist()}}


def sheet_of(views: Sequence[Json], captions: Sequence[Json]) -> Json:
    """One view from several of `views.view_of`. Its `pictures` are the `captions`, with `shift` and `bounds`."""
    bounds = np.array([_bounds(view) for view in views])
    cell = (1 + GAP) * np.ptp(bounds, axis=1).max(0)
    across = int(np.ceil(np.sqrt(len(views))))
    rows, columns = np.divmod(np.arange(len(views)), across)
    shifts = np.c_[columns, rows, 0 * rows] * cell + bounds[0, 0] - bounds[:, 0]
    pictures = [
        caption
        | {"shift": shift.tolist(), "bounds": (own + shift).tolist()}
        | {name: view[name] for name in ("mm_per_unit", "scaled")}
        for caption, view, shift, own in zip(captions, views, shifts, bounds)
    ]
    parts = [_shifted(part, shift) for view, shift in zip(views, shifts) for part in view["parts"]]
    shared = {name: all(view[name] for view in views) for name in ("flat", "whole", "scaled")}
    return views[0] | shared | {"parts": parts, "pictures": pictures}
