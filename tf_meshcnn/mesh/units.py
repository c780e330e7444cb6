"""Mesh files do not state their units, but the size of the thing scanned gives them away."""

import math

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "dm": 100.0, "m": 1000.0, "in": 25.4}


def likely_units(length: float, low_mm: float, usual_mm: float, high_mm: float) -> list[str]:
    """The units in which `length` lies between the bounds, closest to `usual_mm` first."""
    possible = [name for name, mm in MM_PER_UNIT.items() if low_mm <= length * mm <= high_mm]
    return sorted(possible, key=lambda name: abs(math.log(length * MM_PER_UNIT[name] / usual_mm)))
