"""What is wrong with a visit's picture, against the person's other visits."""

import numpy as np

from skin3d_tf.series.record import Series

BLURRED_MM2 = 0.5  # a further blur of 0.7 mm halves the depth of a dot of 1.5 mm
DARKEST_LIGHTNESS = 15.0  # in CIELAB; the darkest skin has about 25 when it is well lit
DIMMER = 0.6  # of the same skin's lightness at the best-lit visit; a tan leaves more


def _further_blur_mm2(series: Series, index: int) -> float:
    """Against the sharpest of the visits that show the same lesions."""
    own = series.history.visits[index]
    shared = [(other, own.sighted & other.sighted) for other in series.history.visits]
    return max((float(np.median((own.blur - other.blur)[both])) for other, both in shared if both.any()), default=0.0)


def _lightness(series: Series, index: int) -> float:
    """Of the skin around a visit's lesions; NaN if there is none."""
    values = [lesion.measures["skin_l"] for lesion in series.visits[index].lesions if "skin_l" in lesion.measures]
    return float(np.median(values)) if values else np.nan


def remarks_on(series: Series) -> list[list[str]]:
    """For each visit, which of "blurred" and "dark" its picture is. Either hides small changes."""
    lightness = [_lightness(series, index) for index in range(len(series.visits))]
    least = np.nanmax([DARKEST_LIGHTNESS, *(DIMMER * own for own in lightness)])
    faults = [
        {"blurred": _further_blur_mm2(series, index) > BLURRED_MM2, "dark": own < least}
        for index, own in enumerate(lightness)
    ]
    return [[word for word in own if own[word]] for own in faults]
