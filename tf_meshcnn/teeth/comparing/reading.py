"""A figure with its noise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """A `value`, and the `noise`: the most that this pair of scans is likely to show where nothing has changed."""

    value: float
    noise: float

    @property
    def beyond_noise(self) -> bool:
        return abs(self.value) > self.noise


@dataclass(frozen=True)
class Unmeasured:
    """In place of a figure that the scans do not give, with the `reason` in a few words."""

    reason: str
