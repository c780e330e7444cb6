"""Find the places in a picture where lines repeat evenly, as a ruler's ticks do. So do cloth and combed hair."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

FINEST_SIDE_PX = 3200  # a larger picture is halved first, for speed
WINDOW_PX = 32
PITCHES_PX = (3.3, 8.2)  # over an octave, so that one of the halved pictures shows any ruler at such a pitch
BUSIEST_WINDOWS = 1200  # of each size, which alone are transformed
COMBS_OF_A_SIZE = 8
FAINTEST = 1.0  # the amplitude of a comb, in levels of 255
# The strip along a comb is sampled in its own pitches.
PER_PITCH = 10
HALF_WIDTH = 9
FITTED_PITCHES = 7  # to each side
PITCH_ERRORS = np.geomspace(0.8, 1.25, 41)


@dataclass(frozen=True, eq=False)
class Comb:
    """Ticks that lie `pitch_px` apart on the line through the x, y `centre` at `angle`, and stand square to it."""

    centre: np.ndarray
    angle: float
    pitch_px: float

    @property
    def axes(self) -> np.ndarray:
        """(2, 2): one pitch along the line, and one across it."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return self.pitch_px * np.array([[cos, sin], [-sin, cos]])

    def strip(self, halvings: list[np.ndarray], half_length: int) -> np.ndarray:
        """The grey picture along the line, with `centre` in the middle. Beyond the picture it is black."""
        level = int(np.clip(np.log2(self.pitch_px / PER_PITCH), 0, len(halvings) - 1))
        half = np.array([half_length, HALF_WIDTH])
        corner = self.centre - half @ self.axes
        matrix = np.c_[self.axes.T / PER_PITCH, corner] / 2**level - [0, 0, 0.5]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (2 * PER_PITCH * half + 1).tolist()
        return cv2.warpAffine(halvings[level], matrix, size, flags=flags).astype("f4")


def halved_again_and_again(image: np.ndarray) -> list[np.ndarray]:
    """A picture in grey, then at half that size, and so on."""
    halvings = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
    while min(halvings[-1].shape) >= WINDOW_PX:
        height, width = np.array(halvings[-1].shape) // 2
        even = halvings[-1][: 2 * height, : 2 * width]
        halvings.append(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
    return halvings


def _busiest_windows(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squares with the most fine detail, and their x, y centres."""
    step = WINDOW_PX // 2
    padded = cv2.copyMakeBorder(grey, step, WINDOW_PX, step, WINDOW_PX, cv2.BORDER_REPLICATE)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (WINDOW_PX, WINDOW_PX))[::step, ::step]
    detail = cv2.boxFilter(cv2.absdiff(padded, cv2.blur(padded, (5, 5))), -1, (step, step))[step::step, step::step]
    detail = detail[: windows.shape[0], : windows.shape[1]]
    rows, columns = np.unravel_index(np.argsort(detail, None, kind="stable")[-BUSIEST_WINDOWS:], detail.shape)
    return windows[rows, columns].astype("f4"), step * np.c_[columns, rows]


def _peaks(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's plainest wave: how far it stands above longer and shorter ones, and its x, y frequency.

    An edge or a single hair has as much of those, and so does not stand out.
    """
    taper = np.outer(*[np.hanning(WINDOW_PX + 2)[1:-1]] * 2).astype("f4")
    level = (windows * taper).sum((1, 2), keepdims=True) / taper.sum()
    amplitudes = np.abs(fft.rfft2((windows - level) * taper)) * 2 / taper.sum()
    waves = np.mgrid[-WINDOW_PX // 2 : WINDOW_PX // 2, : WINDOW_PX // 2].reshape(2, -1)
    cycles = np.hypot(*waves)
    waves = waves[:, (cycles * PITCHES_PX[0] <= WINDOW_PX) & (cycles * PITCHES_PX[1] >= WINDOW_PX)]
    longer, own, shorter = (amplitudes[(slice(None), *np.rint(share * waves).astype(int))] for share in (0.6, 1, 1.45))
    standing_out = own - np.maximum(longer, shorter)
    return standing_out.max(1), waves[::-1, standing_out.argmax(1)].T / WINDOW_PX


def _rough_combs(grey: np.ndarray, shrunk_by: int) -> Iterator[Comb]:
    windows, centres = _busiest_windows(grey)
    strengths, frequencies = _peaks(windows)
    for _ in range(COMBS_OF_A_SIZE):
        best = strengths.argmax()
        if strengths[best] < FAINTEST:
            return
        x, y = frequencies[best]
        yield Comb(shrunk_by * centres[best], np.arctan2(y, x), shrunk_by / np.hypot(x, y))
        # A striped shirt must not use up all the tries: the same wave counts as tried over a wider area.
        apart = np.linalg.norm(centres - centres[best], axis=1)
        same_wave = np.linalg.norm(frequencies - frequencies[best], axis=1) < 1.5 / WINDOW_PX
        strengths[apart < 0.6 * WINDOW_PX] = 0
        strengths[same_wave] *= np.where(apart[same_wave] < 3 * WINDOW_PX, 0.5, 0.8)


def _fitted(comb: Comb, halvings: list[np.ndarray]) -> Comb:
    """Moved onto the line near it that repeats most strongly, with that line's pitch, and square to its ticks."""
    middle = HALF_WIDTH * PER_PITCH
    reach = 3 * PER_PITCH
    rows = comb.strip(halvings, FITTED_PITCHES)[middle - reach : middle + reach + 1]
    along = np.linspace(-FITTED_PITCHES, FITTED_PITCHES, rows.shape[1])
    waves = np.hanning(len(along))[:, None] * np.exp(-2j * np.pi * along[:, None] / PITCH_ERRORS)
    spectra = (rows - rows.mean(1, keepdims=True)) @ waves
    power = cv2.GaussianBlur(np.abs(spectra) ** 2, (1, 0), 0, sigmaY=0.4 * PER_PITCH)
    row, column = np.unravel_index(power.argmax(), power.shape)
    near = spectra[max(row - PER_PITCH // 2, 0) : row + PER_PITCH // 2 + 1, column]
    # Slanted ticks shift the wave's phase from row to row.
    slant = np.angle(np.vdot(near[:-1], near[1:])) / (2 * np.pi) * PER_PITCH * PITCH_ERRORS[column]
    turn = np.arctan(slant)
    centre = comb.centre + (row - reach) / PER_PITCH * comb.axes[1]
    return Comb(centre, comb.angle + turn, comb.pitch_px * PITCH_ERRORS[column] * np.cos(turn))


def find_combs(halvings: list[np.ndarray]) -> Iterator[Comb]:
    """The plainest few of each pitch, in what `halved_again_and_again` gave."""
    for level, grey in enumerate(halvings):
        if max(grey.shape) <= FINEST_SIDE_PX:
            yield from (_fitted(_fitted(comb, halvings), halvings) for comb in _rough_combs(grey, 2**level))
