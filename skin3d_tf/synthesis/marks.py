"""What a clinic puts on skin: ink, rulers, stickers and dressings. Each is drawn about a point, in millimetres."""

import colorsys
import string
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.synthesis.drawing import Random, blur, log_uniform, mix, noise, tint

FINER = 3  # strokes are drawn this much larger, and shrunk
# What each pen lets through: gentian violet, faded violet, blue felt, ballpoint, black, grey, green and red.
INKS = np.array(
    [
        [0.38, 0.2, 0.62],
        [0.62, 0.48, 0.85],
        [0.15, 0.3, 0.75],
        [0.25, 0.28, 0.55],
        [0.1, 0.11, 0.14],
        [0.3, 0.35, 0.42],
        [0.1, 0.55, 0.5],
        [0.92, 0.2, 0.3],
    ]
)
INK_SHARES = (0.22, 0.1, 0.14, 0.13, 0.23, 0.08, 0.06, 0.04)
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX)
SIGNS = ("00123456889ABLRcmoe#?", "0123456789/-", string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True, eq=False)
class Easel:
    """A square of `side` pixels about the marked point. Nothing may hide the skin within `clear_mm` of that point."""

    rng: Random
    side: int
    mm_per_pixel: float
    clear_mm: float
    angle: float

    def _pixels(self, points_mm: np.ndarray) -> np.ndarray:
        cos = np.cos(self.angle)
        sin = np.sin(self.angle)
        turned = np.asarray(points_mm, float) @ [[cos, sin], [-sin, cos]]
        return np.rint(FINER * (turned / self.mm_per_pixel + self.side / 2)).astype(np.int32)

    def _blank(self) -> np.ndarray:
        return np.zeros((FINER * self.side, FINER * self.side), np.uint8)

    def _cover(self, canvas: np.ndarray) -> np.ndarray:
        return cv2.resize(canvas, (self.side, self.side), interpolation=cv2.INTER_AREA).astype("f4") / 255

    def lines(self, lines_mm: list[np.ndarray], width_mm: float) -> np.ndarray:
        width = max(1, round(FINER * width_mm / self.mm_per_pixel))
        return self._cover(cv2.polylines(self._blank(), [self._pixels(line) for line in lines_mm], False, 255, width))

    def shape(self, outline_mm: np.ndarray) -> np.ndarray:
        return self._cover(cv2.fillPoly(self._blank(), [self._pixels(outline_mm)], 255))

    def writing(self, start_mm: tuple[float, float], height_mm: float, width_mm: float, most: int = 3) -> np.ndarray:
        """Up to `most` digits and letters whose lower left corner is at `start_mm`."""
        signs = SIGNS[self.rng.integers(len(SIGNS))]
        text = "".join(self.rng.choice(list(signs), self.rng.integers(1, most + 1)))
        height, width = (FINER * length / self.mm_per_pixel for length in (height_mm, width_mm))
        corner = np.rint(FINER * (np.array(start_mm) / self.mm_per_pixel + self.side / 2)).astype(int).tolist()
        font = FONTS[self.rng.integers(len(FONTS))]
        cover = self._cover(cv2.putText(self._blank(), text, corner, font, height / 22, 255, max(1, round(width))))
        turn = cv2.getRotationMatrix2D((self.side / 2, self.side / 2), -np.degrees(self.angle), 1)
        return cv2.warpAffine(cover, turn, cover.shape)


def _oval(half_u: float, half_v: float, squareness: float = 2.0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 49)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    return np.sign(circle) * np.abs(circle) ** (2 / squareness) * [half_u, half_v]


def _ring(easel: Easel, width_mm: float) -> np.ndarray:
    """By hand: lopsided, and open, overshot, doubled, dashed or dotted."""
    rng = easel.rng
    gap_mm = log_uniform(rng, 0.5, 13)
    turns = rng.choice([rng.uniform(0.6, 0.95), rng.uniform(0.97, 1.2), rng.uniform(1.2, 2.2)], p=[0.2, 0.68, 0.12])
    angles = np.linspace(0, 2 * np.pi * turns, 120)
    wobble = sum(rng.normal(0, 0.07 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in (1, 2, 3, 5))
    radii = (easel.clear_mm + gap_mm + width_mm / 2) * (1 + wobble + rng.uniform(0, 0.03) * angles)
    path = np.c_[np.cos(angles) * rng.uniform(1, 1.35), np.sin(angles)] * radii[:, None]
    path += rng.uniform(-0.45, 0.45, 2) * gap_mm
    style = rng.random()
    if style < 0.08:
        return easel.lines([path[k : k + 2] for k in range(0, 119, rng.integers(9, 24))], min(width_mm, 1.3))
    if style < 0.18:
        return easel.lines([path[k : k + 9] for k in range(0, 119, rng.integers(14, 24))], width_mm)
    if style < 0.25:
        return easel.lines([1.2 * path[:: round(119 / turns / rng.integers(4, 7))]], width_mm)
    pressed = rng.integers(90)
    return np.maximum(easel.lines([path], width_mm), easel.lines([path[pressed : pressed + 30]], 1.25 * width_mm))


def _arrow(easel: Easel, width_mm: float) -> np.ndarray:
    rng = easel.rng
    tip = np.array([easel.clear_mm + rng.uniform(1, 6), 0])
    barb = rng.uniform(2, 6) * np.array([1, rng.uniform(0.5, 1)])
    shaft = np.array([tip, tip + np.array([rng.uniform(7, 20), rng.normal(0, 1.5)])])
    return easel.lines([shaft, np.array([tip + barb, tip, tip + barb * [1, -1]])], min(width_mm, 1.6))


def _strokes(easel: Easel, width_mm: float) -> np.ndarray:
    """Ticks that point at the place, brackets around it, or a cross beside it."""
    rng = easel.rng
    near = easel.clear_mm + rng.uniform(1.5, 5)
    length = rng.uniform(3.5, 8) + width_mm
    kind = rng.integers(3)
    if kind == 0:
        lines = [np.outer([near, near + length], way) for way in ([1, 0], [0, 1], [-1, 0], [0, -1])]
    elif kind == 1:
        bracket = np.array([[near - 2, -near], [near, -near], [near, near], [near - 2, near]])
        lines = [bracket, -bracket]
    else:
        lines = [np.array([[near, -way * length / 2], [near + length, way * length / 2]]) for way in (1, -1)]
    return easel.lines(lines, min(width_mm, 1.5))


def _scrawl(easel: Easel, start_mm: tuple[float, float], height_mm: float, width_mm: float) -> np.ndarray:
    """Handwriting that spells nothing: a pen that swings in loops as it moves along, and is lifted now and then."""
    rng = easel.rng
    letters = rng.integers(2, 7)
    time = np.linspace(0, letters, 24 * letters)
    swings = rng.uniform(0.6, 2, (3, 2))
    loops = np.sin(2 * np.pi * (time[:, None, None] * swings + rng.random((3, 2)))).sum(1) * [0.14, 0.22]
    path = start_mm + height_mm * (loops + np.outer(time, [rng.uniform(0.5, 0.9), 0]) + [0.4, -0.5])
    strokes = np.array_split(path, rng.integers(1, letters + 1))
    return easel.lines([stroke[5:] for stroke in strokes], width_mm)


def _note(easel: Easel, width_mm: float) -> np.ndarray:
    rng = easel.rng
    start = easel.clear_mm + rng.uniform(1, 10), rng.uniform(-6, 10)
    height_mm = log_uniform(rng, 3, 12)
    width_mm = min(width_mm, height_mm / 5)
    if rng.random() < 0.45:
        return _scrawl(easel, start, height_mm, width_mm)
    cover = easel.writing(start, height_mm, width_mm, 6)
    grid = np.indices(cover.shape, "f4")[::-1]
    grain = height_mm / easel.mm_per_pixel
    unsteady = grid + np.float32(rng.uniform(0, 0.1) * grain) * np.stack([noise(rng, easel.side, grain) for _ in grid])
    return cv2.remap(cover, unsteady[0], unsteady[1], cv2.INTER_LINEAR)


def ink(easel: Easel, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rng = easel.rng
    width_mm = log_uniform(rng, 0.35, 2.6)
    cover = (_ring, _arrow, _strokes, _note)[rng.choice(4, p=[0.64, 0.08, 0.06, 0.22])](easel, width_mm)
    if rng.random() < 0.2:
        cover = np.maximum(cover, _note(easel, width_mm))
    if rng.random() < 0.4:  # it bleeds into the skin
        cover = blur(cover, rng.uniform(0.4, 0.9))
    if rng.random() < 0.6:  # the pen skips
        cover *= (1 - rng.uniform(0.05, 0.3) * (1 + noise(rng, easel.side, log_uniform(rng, 1.5, 14)))).clip(0.1, 1)
    colour = INKS[rng.choice(len(INKS), p=INK_SHARES)] * np.exp(rng.normal(0, 0.14, 3))
    cover *= min(rng.uniform(0.5, 1.3), 1)
    if rng.random() < 0.5:
        return tint(image, colour, cover), cover
    return mix(image, colour * rng.uniform(0.5, 0.9), cover), cover


def _laid_on(rng: Random, image: np.ndarray, colour: np.ndarray, cover: np.ndarray) -> np.ndarray:
    shadow = np.roll(blur(cover, rng.uniform(0.7, 2)), rng.integers(-2, 3, 2), (0, 1))
    return mix(tint(image, rng.uniform(0.55, 1), shadow), colour, cover)


def _paper(rng: Random) -> np.ndarray:
    if rng.random() < 0.5:
        return rng.uniform(0.7, 1) * np.exp(rng.normal(0, 0.025, 3))
    return np.array(colorsys.hsv_to_rgb(rng.uniform(0.12, 0.75), rng.uniform(0.3, 0.95), rng.uniform(0.5, 1)))


def ruler(easel: Easel, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """White, coloured, black or clear, or a scale printed on the picture."""
    rng = easel.rng
    edge = easel.clear_mm + rng.uniform(0.5, 8)
    half_length, half_width = rng.uniform([10, 3.5], [38, 9])
    body = easel.shape(_oval(half_length, half_width, 30) + np.array([0, edge + half_width]))
    places = np.arange(1 - int(half_length), half_length - 1, rng.choice([1, 1, 2]))
    tick_mm = rng.uniform(1.2, 3)
    ticks = [np.array([[u, edge], [u, edge + tick_mm * (1.7 if u % 5 == 0 else 1)]]) for u in places]
    print_ = easel.lines(ticks, rng.uniform(0.12, 0.45))
    height_mm = rng.uniform(1.8, 4.5)
    bold_mm = height_mm * rng.uniform(0.08, 0.2)
    for u in places[places % 10 == 0]:
        print_ = np.maximum(print_, body * easel.writing((u - 1, edge + 1.8 * tick_mm + height_mm), height_mm, bold_mm))
    kind = rng.random()
    opacity = rng.uniform(0, 0.35) if kind < 0.25 else 1
    paper, printed = (np.full(3, 0.1), 0.9) if kind > 0.9 else (_paper(rng), rng.uniform(0.03, 0.3))
    image = mix(_laid_on(rng, image, paper, opacity * body), printed, print_)
    if rng.random() < 0.4:  # a date or a name, by hand
        start = rng.uniform(-half_length, 0), edge + 2 * half_width - 1
        written = body * _scrawl(easel, start, rng.uniform(2.5, 6), rng.uniform(0.25, 0.8))
        image = tint(image, INKS[rng.choice(len(INKS), p=INK_SHARES)], written)
    return image, body


def sticker(easel: Easel, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A dot, a label or an arrowhead beside the place, or a ring around it."""
    rng = easel.rng
    half = log_uniform(rng, 2.5, 11)
    beside = np.array([easel.clear_mm + half + rng.uniform(0.5, 7), 0])
    kind = rng.integers(4)
    if kind == 0:
        hole = easel.clear_mm + rng.uniform(0.5, 4)
        cover = easel.shape(_oval(hole + half / 2, hole + half / 2)) - easel.shape(_oval(hole, hole))
    elif kind == 1:
        cover = easel.shape(beside + half * np.array([[-1, 0], [1.3, 0.8], [1.3, -0.8]]))
    else:
        cover = easel.shape(beside + _oval(half, half * rng.uniform(0.6, 1), 2 if kind == 2 else 12))
    image = _laid_on(rng, image, _paper(rng), cover)
    if rng.random() < 0.6:
        text = easel.writing((beside[0] - half / 2, half / 3), 0.6 * half, rng.uniform(0.3, 0.7))
        image = mix(image, rng.uniform(0.05, 0.3), text * cover)
    return image, cover


def dressing(easel: Easel, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A plaster with its pad and holes, or white gauze or tape."""
    rng = easel.rng
    half_width = rng.uniform(6, 12)
    half_length, squareness = (half_width, 2.0) if rng.random() < 0.45 else rng.uniform([14, 3], [34, 12])
    middle = np.array([0, easel.clear_mm + half_width + rng.uniform(0.5, 6)])
    cover = easel.shape(middle + _oval(half_length, half_width, squareness))
    pad = blur(easel.shape(middle + _oval(0.4 * half_length, 0.6 * half_width, 8)), 0.7)
    tan = rng.uniform(0.5, 0.95) * np.array([1, rng.uniform(0.7, 0.85), rng.uniform(0.5, 0.7)])
    image = _laid_on(rng, image, tan if rng.random() < 0.75 else _paper(rng), cover * rng.uniform(0.8, 1))
    image = tint(image, rng.uniform(0.85, 1.15), pad)
    grid = np.mgrid[-half_length : half_length : rng.uniform(1.2, 3), -half_width : half_width : rng.uniform(1.2, 3)]
    holes = easel.lines([np.array([hole, hole]) + middle for hole in grid.reshape(2, -1).T], 0.5)
    return tint(image, rng.uniform(0.55, 1), holes * cover * (1 - pad)), cover


Mark = Callable[[Easel, np.ndarray], tuple[np.ndarray, np.ndarray]]
MARK_SHARES: dict[Mark, float] = {ink: 0.59, ruler: 0.13, sticker: 0.1, dressing: 0.18}
REACH_MM = 30.0


def add_mark(
    rng: Random, image: np.ndarray, hidden: np.ndarray, place: np.ndarray, clear_mm: float, mm_per_pixel: float
) -> None:
    """Draw one mark about the row and column `place` of `image`, and add what it covers to `hidden`."""
    half = round((REACH_MM + clear_mm) / mm_per_pixel)
    top, left = np.rint(place).astype(int)
    window = np.s_[top : top + 2 * half, left : left + 2 * half]
    inner = np.s_[half:-half, half:-half]
    canvas = cv2.copyMakeBorder(image, half, half, half, half, cv2.BORDER_REPLICATE)
    cover = np.zeros(canvas.shape[:2], "f4")
    mark = list(MARK_SHARES)[rng.choice(len(MARK_SHARES), p=list(MARK_SHARES.values()))]
    canvas[window], cover[window] = mark(
        Easel(rng, 2 * half, mm_per_pixel, clear_mm, rng.uniform(0, 7)), canvas[window]
    )
    image[:] = canvas[inner]
    np.maximum(hidden, cover[inner], out=hidden)
