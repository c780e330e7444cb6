"""Rulers of known pitch, drawn on any picture as a camera would show them."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.synthesis.drawing import Random, blur, log_uniform, mix, strands, to_bytes

DRAWN_PX_PER_MM = 40


@dataclass(frozen=True)
class Graduation:
    """Ticks `pitch_mm` apart. Those whose number is a multiple of one of `longer` grow, and of two grow twice.

    They grow in length, or in width if `bold`.
    """

    pitch_mm: float
    longer: tuple[int, ...]
    bold: bool = False


METRIC = {
    "millimetres": Graduation(1, (5, 10)),
    "half millimetres": Graduation(0.5, (2, 10, 20)),
    "centimetres longer": Graduation(1, (10,)),
    "fifths bolder": Graduation(1, (5,), bold=True),
}
OTHER = {
    "sixteenths of an inch": Graduation(25.4 / 16, (2, 4, 8, 16)),
    "thirty-seconds of an inch": Graduation(25.4 / 32, (2, 4, 8, 16)),
    "tenths of an inch": Graduation(2.54, (5, 10)),
    "twentieths of an inch": Graduation(1.27, (2, 10, 20)),
    "steps of two millimetres": Graduation(2, (5,)),
    "an even comb": Graduation(1.3, ()),
}


def _printed(rng: Random, graduation: Graduation, length_mm: float) -> np.ndarray:
    """The ink on a ruler 10 mm wide, from 0 to 1, with numerals at its longest ticks."""
    ink = np.zeros((10 * DRAWN_PX_PER_MM, round(length_mm * DRAWN_PX_PER_MM)), np.uint8)
    shortest, step, half_width = DRAWN_PX_PER_MM * rng.uniform([1, 0.5, 0.05], [2.5, 1, 0.16])
    half_width *= min(graduation.pitch_mm, 1)
    first = rng.integers(20)
    for count, x in enumerate(np.arange(0.5, length_mm, graduation.pitch_mm) * DRAWN_PX_PER_MM):
        rank = sum((first + count) % period == 0 for period in graduation.longer)
        end = round(shortest + (0 if graduation.bold else rank * step))
        own_half_width = half_width * (1.7 if graduation.bold and rank else 1)
        ink[:end, round(x - own_half_width) : round(x + own_half_width)] = 255
        if rank and rank == len(graduation.longer):
            cv2.putText(ink, str(rng.integers(10)), (round(x) - 35, end + 110), cv2.FONT_HERSHEY_SIMPLEX, 3.5, 255, 9)
    if rng.random() < 0.4:
        ink[: round(2 * half_width)] = 255
    return ink / np.float32(255)


def with_ruler(rng: Random, picture: np.ndarray, graduation: Graduation, mm_per_pixel: float) -> np.ndarray:
    """A uint8 picture with a white, clear or black ruler at any angle, some hair over it, blur, noise and JPEG."""
    height, width = picture.shape[:2]
    ink = _printed(rng, graduation, rng.uniform(18, 60))
    zoom = 1 / (DRAWN_PX_PER_MM * mm_per_pixel)
    layers = blur(np.dstack([ink, np.ones_like(ink)]), 0.4 / zoom)
    matrix = cv2.getRotationMatrix2D((ink.shape[1] / 2, 0), rng.uniform(0, 360), zoom)
    matrix[:, 2] += rng.uniform(0.35, 0.65, 2) * [width, height] - [ink.shape[1] / 2, 0]
    printed, body = cv2.split(cv2.warpAffine(layers, matrix, (width, height)))
    paper, pigment, opacity = [(0.9, 0.15, 1), (0.7, 0.35, 1), (0.9, 0.1, 0.15), (0.1, 0.85, 1)][rng.integers(4)]
    image = mix(mix(picture / np.float32(255), paper, opacity * body), pigment, printed)
    hair = strands(rng, max(height, width), int(rng.integers(1, 12)), 15 / mm_per_pixel, 0.2)[:height, :width]
    image = blur(mix(image, 0.1, 0.7 * hair), log_uniform(rng, 0.03, 0.1) / mm_per_pixel)
    pixels = to_bytes(image + 0.01 * rng.standard_normal((height, width, 1), np.float32))
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)


def at_the_frame(rng: Random, picture: np.ndarray, graduation: Graduation, mm_per_pixel: float) -> np.ndarray:
    """With the edge of a white ruler along its bottom, of which the frame leaves too little to show any tick's end."""
    height, width = picture.shape[:2]
    along_mm = (np.arange(width) + 0.5) * mm_per_pixel + rng.uniform(0, graduation.pitch_mm)
    inked_mm = rng.uniform(0.24, 0.32) * min(graduation.pitch_mm, 1)
    ink = (inked_mm / 2 - np.abs(along_mm % graduation.pitch_mm - graduation.pitch_mm / 2)) / mm_per_pixel + 0.5
    image = picture / np.float32(255)
    image[height - round(rng.uniform(1, 1.4) / mm_per_pixel) :] = 0.92 - 0.8 * ink.clip(0, 1)[:, None]
    return to_bytes(blur(image, 0.04 / mm_per_pixel))


def with_reticle(picture: np.ndarray, graduation: Graduation, mm_per_pixel: float) -> np.ndarray:
    """With a scale across its lower part, as one that is etched on a dermoscope's glass."""
    height, width = picture.shape[:2]
    pitch_px = graduation.pitch_mm / mm_per_pixel
    drawn = picture.copy()
    for count, x in enumerate(np.arange(0.1 * width, 0.9 * width, pitch_px)):
        length_px = pitch_px * (2 + sum(count % period == 0 for period in graduation.longer))
        ends = np.rint(16 * np.array([[x, 0.85 * height], [x, 0.85 * height - length_px]])).astype(int).tolist()
        cv2.line(drawn, ends[0], ends[1], (30, 30, 30), 1, cv2.LINE_AA, shift=4)
    return drawn
