"""Training images: photographed lesions on real and drawn skin, among everything that is not a lesion."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX
from skin3d_tf.synthesis import crops, skin
from skin3d_tf.synthesis.anatomy import add_anatomy
from skin3d_tf.synthesis.backdrops import PORTRAIT_MM_PER_PIXEL, Backdrop
from skin3d_tf.synthesis.clutter import clutter
from skin3d_tf.synthesis.drawing import Random, axes, blur, log_uniform, mix, noise, strands, to_bytes
from skin3d_tf.synthesis.marks import add_mark
from skin3d_tf.synthesis.material import Material
from skin3d_tf.synthesis.stamps import DIAMETER_PX, Stamp, drawn_stamp, plain_stamp, two_tone_stamp

SIZE = 256
MM_PER_PIXEL = (0.3, 0.52)  # the range of the scenes' scales
FAINTEST = 0.13  # the least contrast of a stamp, in log colour
SMALLEST_MM = 1.5
SMALLEST_PX = 3.5
LARGEST_PX = 76  # what the anchors and the network's field of view can take
MOSTLY_SKIN = 0.1  # a crop whose lesion takes less of it has only skin at its corners
SPECK_MM2 = 1.3  # a smaller spot is surely no lesion
PORTRAIT_SHARE = 0.26  # of the scenes
CLOSE_UP_SHARE = 0.07
MOST_SHRUNK = 14  # a head is then as small as a lesion, as in the coarsest search of a portrait
# A crop's share of the picture: all of it in the middle, and none at its edge.
CROP_WEIGHT = np.clip((crops.CROP_MM / 2 - 0.2 - np.linalg.norm(crops.OFFSETS_MM, 3, axis=0)) / 1.8, 0, 1)


@dataclass(frozen=True)
class Scene:
    """`image` is (SIZE, SIZE, 3) uint8, and `tone` an index of `skin.TONES`.

    `boxes` are its lesions, as (k, 4) x_min, y_min, x_max, y_max. `unlabelled` are spots that may be lesions or not.
    """

    image: np.ndarray
    boxes: np.ndarray
    unlabelled: np.ndarray
    tone: int
    mm_per_pixel: float


@dataclass(eq=False)
class _Draft:
    """A scene being painted. No lesion may be put on what is `taken`, and none shows through what is `hidden`."""

    rng: Random
    image: np.ndarray
    mm_per_pixel: float
    taken: np.ndarray = field(default_factory=lambda: np.zeros((SIZE, SIZE), bool))
    spots: np.ndarray = field(default_factory=lambda: np.zeros((SIZE, SIZE), "f4"))
    hidden: np.ndarray = field(default_factory=lambda: np.zeros((SIZE, SIZE), "f4"))
    lesions: list[np.ndarray] = field(default_factory=list)  # each one's pixels, as rows and columns

    def has_room(self, pixels: np.ndarray) -> bool:
        inside = len(pixels) > 0 and pixels.min() >= 0 and pixels.max() < SIZE
        return bool(inside and not self.taken[tuple(pixels.T)].any())

    def reserve(self, pixels: np.ndarray, margin: int) -> None:
        top, left = (pixels.min(0) - margin).clip(0)
        bottom, right = pixels.max(0) + 1 + margin
        self.taken[top:bottom, left:right] = True


def _overlap(corner: np.ndarray, side: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The part of a scene under a square at the row and column `corner`, and the same part of the square."""
    low = corner.clip(0, SIZE)
    high = (corner + side).clip(0, SIZE)
    return tuple(map(slice, low, high)), tuple(map(slice, low - corner, high - corner))


def _turned(rng: Random, layers: np.ndarray, zoom: float, side: int, centre: np.ndarray, border: int) -> np.ndarray:
    """A square of `side` about the x, y `centre` of `layers`, turned and mirrored at random."""
    matrix = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom)[:, :2] * [rng.choice([-1, 1]), 1]
    shift = (side - 1) / 2 + rng.uniform(-0.5, 0.5, 2) - matrix @ centre
    return cv2.warpAffine(blur(layers, 0.3 / zoom), np.c_[matrix, shift], (side, side), borderMode=border)


def _tone(rng: Random, material: Material) -> np.ndarray:
    kind = rng.random()
    if material.crops and kind < 0.5:
        return material.crops[rng.integers(len(material.crops))].tone
    if material.photos.tones and kind < 0.6:
        return material.photos.tones[rng.integers(len(material.photos.tones))]
    return skin.random_tone(rng)


def _on_tile(rng: Random, tile: crops.Tile, tone: np.ndarray, mm_per_pixel: float) -> _Draft:
    centre = rng.uniform(0.2, 0.8, 2) * tile.skin.shape[::-1]
    zoom = crops.MM_PER_PIXEL / mm_per_pixel * rng.uniform(0.9, 1.15)
    layers = _turned(rng, np.dstack([tile.image, tile.skin, tile.spots]), zoom, SIZE, centre, cv2.BORDER_REFLECT)
    recoloured = layers[..., :3] * (tone / tile.image[::4, ::4][tile.skin[::4, ::4]].mean(0)).astype("f4")
    return _Draft(rng, recoloured, mm_per_pixel, taken=layers[..., 3] < 0.5, spots=layers[..., 4].copy())


def _on_backdrop(rng: Random, backdrop: Backdrop, zoom: float, centre: np.ndarray, mm_per_pixel: float) -> _Draft:
    """A real photograph about its x, y `centre`, in another light."""
    reach = int(0.75 * SIZE / zoom)
    left, top = (centre - reach).astype(int).clip(0)
    window = np.s_[top : top + 2 * reach, left : left + 2 * reach]
    masks = np.dstack([backdrop.skin[window], backdrop.spots[window], backdrop.lesion[window]]) * np.uint8(255)
    shrunk = min(1.4 * zoom, 1)
    parts = [cv2.resize(part, None, None, shrunk, shrunk, cv2.INTER_AREA) for part in (backdrop.image[window], masks)]
    middle = shrunk * (centre - [left, top])
    border = cv2.BORDER_CONSTANT if rng.random() < 0.4 else cv2.BORDER_REPLICATE
    layers = _turned(rng, np.dstack(parts) / np.float32(255), zoom / shrunk, SIZE, middle, border)
    powers = log_uniform(rng, 0.7, 1.5) * np.exp(rng.normal(0, 0.05, 3))
    image = layers[..., :3] ** powers.astype("f4") * np.float32(rng.uniform(0.75, 1.1))
    draft = _Draft(rng, image, mm_per_pixel, taken=layers[..., 3] < 0.5, spots=layers[..., 4].copy())
    if (lesion := layers[..., 5] > 0.5).any():
        draft.lesions.append(np.argwhere(lesion))
    return draft


def _on_portrait(rng: Random, material: Material, mm_per_pixel: float) -> _Draft:
    """Half are at their true scale. The rest are as a wrong scale or a coarser search shows them."""
    portrait = material.portraits[rng.integers(len(material.portraits))]
    shrunk = 1 if rng.random() < 0.5 else log_uniform(rng, 0.5, rng.choice([4, MOST_SHRUNK]))
    centre = (rng.normal([0.5, 0.54], 0.1).clip(0.1, 0.9)) * portrait.skin.shape[::-1]
    draft = _on_backdrop(rng, portrait, PORTRAIT_MM_PER_PIXEL / mm_per_pixel / shrunk, centre, mm_per_pixel)
    if rng.random() < 0.15:  # a scanner's even light leaves the features faint
        draft.image = mix(draft.image, blur(draft.image, 12), np.full((SIZE, SIZE), rng.uniform(0.2, 0.6)))
    if material.crops and shrunk < 2 and rng.random() < 0.4:
        _add_real_skin(draft, material.crops)
    _add_stamps(draft, material.photos.stamps, rng.uniform(20, LARGEST_PX, rng.poisson(1)))
    count = rng.choice([0, 8, 24])
    _add_stamps(draft, material.photos.stamps, rng.lognormal(np.log(4.2), 0.5, count) / mm_per_pixel)
    return draft


def _on_close_up(rng: Random, close_up: Backdrop, mm_per_pixel: float) -> _Draft:
    zoom = log_uniform(rng, 14, LARGEST_PX) / DIAMETER_PX
    centre = np.argwhere(close_up.lesion).mean(0)[::-1] + rng.uniform(-1, 1, 2) * DIAMETER_PX / 2
    return _on_backdrop(rng, close_up, zoom, centre, mm_per_pixel)


def _lay_crop(draft: _Draft, light: np.ndarray, crop: crops.Crop, *, with_lesion: bool) -> None:
    """Replace a piece of the skin, whose smooth colour is `light`, by a crop or by the skin at its corners."""
    rng = draft.rng
    layers = np.dstack([crop.gain, crop.lesion, crop.spots, CROP_WEIGHT])
    if not with_lesion:
        layers[..., :5] = np.roll(layers[..., :5], crops.CROP_PX // 2, (0, 1))
        layers[..., 5] *= (1 - 3 * blur(layers[..., 3], 3)).clip(0)
    enlarged = np.exp(rng.normal(0, 0.15))
    zoom = enlarged * crops.MM_PER_PIXEL / draft.mm_per_pixel
    side = int(1.15 * zoom * crops.CROP_PX)
    layers = _turned(rng, layers, zoom, side, np.full(2, (crops.CROP_PX - 1) / 2), cv2.BORDER_CONSTANT)
    corner = rng.integers(-side // 3, SIZE - 2 * side // 3, 2)
    if with_lesion:
        pixels = np.argwhere(layers[..., 3] * layers[..., 5] > 0.4) + corner
        if not draft.has_room(pixels):
            return
    scene, square = _overlap(corner, side)
    weight = layers[square][..., 5] * ~draft.taken[scene]
    depth = rng.uniform(0.75, 1.25)
    gain = layers[square][..., :3].clip(0.02) ** (depth * np.exp(rng.normal(0, 0.04, 3))).astype("f4")
    draft.image[scene] = mix(draft.image[scene], light[scene] * gain, weight)
    draft.spots[scene] += weight * (layers[square][..., 4] - draft.spots[scene])
    if not with_lesion:
        return
    plainness_mm = crop.plainness_mm * depth * enlarged
    if crop.malignant or plainness_mm >= crops.PLAIN_MM:
        draft.lesions.append(pixels)
    elif plainness_mm > crops.FRECKLE_MM:
        draft.spots[tuple(pixels.T)] = 1
    draft.reserve(pixels, round(3 / draft.mm_per_pixel))


def _add_real_skin(draft: _Draft, choice: list[crops.Crop]) -> None:
    """Skin with no lesion is laid just as lesions are, so that a change of texture does not give those away."""
    rng = draft.rng
    light = blur(draft.image, 5)
    drawn = [choice[index] for index in rng.integers(len(choice), size=rng.choice([4, 12, 50]))]
    if plain := [crop for crop in drawn if crop.lesion.mean() < MOSTLY_SKIN]:
        for index in rng.integers(len(plain), size=rng.choice([6, 16, 36])):
            _lay_crop(draft, light, plain[index], with_lesion=False)
    count = rng.choice([0, 6, 16, 28], p=[0.06, 0.18, 0.42, 0.34])
    drawn = [choice[index] for index in rng.integers(len(choice), size=count)]
    for crop in sorted(drawn, key=lambda crop: -crop.lesion.sum()):  # the largest first, while there is room
        _lay_crop(draft, light, crop, with_lesion=True)


def _any_stamp(rng: Random, photographed: list[Stamp], diameter: float) -> Stamp:
    kind = rng.random()
    if kind < 0.16:
        return plain_stamp(rng).slate(rng) if kind < 0.025 else plain_stamp(rng)
    if kind < 0.3 and diameter > 11:
        return two_tone_stamp(rng)
    stamp = drawn_stamp(rng) if kind < 0.36 or not photographed else photographed[rng.integers(len(photographed))]
    for change, chance in ((Stamp.varied, float(diameter > 14)), (Stamp.slate, 0.15), (Stamp.glossy, 0.12)):
        if rng.random() < chance:
            stamp = change(stamp, rng)
    return stamp


def _lay_stamp(draft: _Draft, stamp: Stamp, diameter: float, centre: np.ndarray) -> np.ndarray | None:
    """Returns the lesion's pixels, if there was room for it."""
    side = int(2.6 * diameter) + 4
    gain, mask = stamp.placed(draft.rng, diameter, side)
    corner = np.rint(centre - side / 2).astype(int)
    pixels = np.argwhere(mask) + corner
    if not draft.has_room(pixels):
        return None
    contrast = np.linalg.norm(crops.OPPONENT @ np.log(gain[mask].mean(0) + 1e-3))
    # A small lesion has to be told from a freckle, and a large one from shading.
    needed = max(crops.PLAIN_MM / (diameter * draft.mm_per_pixel), FAINTEST * max(1, diameter / 30))
    power = np.clip(needed / (contrast + 1e-3), draft.rng.uniform(0.6, 1.3), 3)
    scene, square = _overlap(corner, side)
    draft.image[scene] *= gain[square].clip(0.02) ** np.float32(power)
    draft.lesions.append(pixels)
    return pixels


def _add_stamps(draft: _Draft, photographed: list[Stamp], diameters: np.ndarray) -> None:
    """One in five gets a neighbour that nearly touches it."""
    rng = draft.rng
    for diameter in diameters.clip(max(SMALLEST_PX, SMALLEST_MM / draft.mm_per_pixel), LARGEST_PX).tolist():
        centre = rng.uniform(0, SIZE, 2)
        pixels = _lay_stamp(draft, _any_stamp(rng, photographed, diameter), diameter, centre)
        if pixels is None:
            continue
        if diameter < 24 and rng.random() < 0.2:
            other = max(diameter * rng.uniform(0.6, 1.3), SMALLEST_PX + 1)
            angle = rng.uniform(0, 7)
            centre += ((diameter + other) / 2 + rng.uniform(2, 7)) * np.array([np.cos(angle), np.sin(angle)])
            own = np.zeros((SIZE, SIZE), np.uint8)
            own[tuple(pixels.T)] = 1
            draft.taken |= cv2.dilate(own, np.ones((3, 3), np.uint8)) > 0
            if (neighbour := _lay_stamp(draft, _any_stamp(rng, photographed, other), other, centre)) is not None:
                draft.reserve(neighbour, 4)
        draft.reserve(pixels, 4)


def _add_marks(draft: _Draft) -> None:
    """As many around nothing as around lesions, so that a mark says nothing about what is in it."""
    rng = draft.rng
    for _ in range(rng.integers(2, 8)):
        if draft.lesions and rng.random() < 0.45:
            pixels = draft.lesions[rng.integers(len(draft.lesions))]
            place = pixels.mean(0)
            clear_mm = np.linalg.norm(pixels - place, axis=1).max() * draft.mm_per_pixel
        else:
            place = rng.uniform(0, SIZE - 1, 2)
            clear_mm = log_uniform(rng, 1, 6)
        misjudged = 1 if rng.random() < 0.75 else log_uniform(rng, 0.5, 1.8)  # as the scale may be
        add_mark(rng, draft.image, draft.hidden, place, misjudged * clear_mm, misjudged * draft.mm_per_pixel)


def _region(rng: Random) -> np.ndarray:
    """Coverage by a half plane, a strap, a square or ragged islands."""
    u, v = axes(rng, SIZE)
    kind = rng.integers(4)
    if kind == 0:
        depth = u + log_uniform(rng, 1, 25) * noise(rng, SIZE, 70) + log_uniform(rng, 0.1, 4) * noise(rng, SIZE, 5)
    elif kind == 1:
        depth = rng.uniform(3, 25) - np.abs(u + 8 * noise(rng, SIZE, 150))
    elif kind == 2:
        depth = rng.uniform(25, 80) - np.maximum(np.abs(u), np.abs(v))
    else:
        depth = 25 * (noise(rng, SIZE, 60) + 0.15 * noise(rng, SIZE, 8) - rng.uniform(-0.3, 1))
        # A small dark island cannot be told from a large lesion, and must not teach that those are clutter.
        _, island, extents, _ = cv2.connectedComponentsWithStats((depth > -2).astype(np.uint8))
        depth[(extents[:, 2:4].max(1) < 1.6 * LARGEST_PX)[island]] = -2
    return (depth / log_uniform(rng, 0.5, 3) + 0.5).clip(0, 1)


def _unused_atlas(rng: Random) -> np.ndarray:
    """Coverage by the gaps between charts: jagged edges, cracks and pinholes."""
    canvas = np.zeros((SIZE, SIZE), np.uint8)
    for _ in range(rng.integers(1, 9)):
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 12)))
        radius = log_uniform(rng, 4, 130)
        outline = np.c_[np.cos(angles), np.sin(angles)] * radius * rng.uniform(0.3, 1, (len(angles), 1))
        cv2.fillPoly(canvas, [(outline + rng.uniform(0, SIZE, 2)).astype(np.int32)], 1)
    return np.maximum(canvas, strands(rng, SIZE, int(rng.integers(1, 6)), 250, 0.7, int(rng.integers(2, 14))))


def _frame(rng: Random) -> np.ndarray:
    """Coverage by what lies beyond a small picture, or beyond a dermoscope's round field."""
    u, v = np.abs(np.indices((SIZE, SIZE)) - rng.uniform(0.35, 0.65, (2, 1, 1)) * SIZE)
    half_u, half_v = rng.uniform(28, 110, 2)
    beyond = np.hypot(u, v) - half_u if rng.random() < 0.25 else np.maximum(u - half_u, v - half_v)
    return (beyond / log_uniform(rng, 0.5, 3)).clip(0, 1).astype("f4")


def _camera(rng: Random, image: np.ndarray) -> np.ndarray:
    if rng.random() < 0.3:  # the light's colour, and glare in the lens
        image = mix(
            image * np.exp(rng.normal(0, 0.03, 3)).astype("f4"), 0.6, np.full(image.shape[:2], rng.uniform(0, 0.1))
        )
    if rng.random() < 0.4:
        image = blur(image, log_uniform(rng, 0.35, 1.2))
    elif rng.random() < 0.3:
        image = 1.7 * image - 0.7 * blur(image, 1.2)
    grain = log_uniform(rng, 0.001, 0.01) * rng.standard_normal((SIZE, SIZE, int(rng.choice([1, 3]))), np.float32)
    pixels = to_bytes(image + grain)
    if rng.random() < 0.3:
        packed = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))])[1]
        pixels = cv2.imdecode(packed, cv2.IMREAD_COLOR)[..., ::-1]
    return pixels


def _add_surroundings(draft: _Draft, pictures: list[np.ndarray]) -> None:
    """Clothes, hair and the room; then the light; then the gaps of an atlas, or a frame."""
    rng = draft.rng
    for _ in range(rng.choice(3, p=[0.58, 0.32, 0.1])):
        cover = _region(rng)
        shaded = draft.image * (1 - rng.uniform(0, 0.5) * blur(cover, 3))[..., None]
        draft.image = mix(shaded, clutter(rng, SIZE, pictures), cover)
        draft.hidden = np.maximum(draft.hidden, cover)
    image = draft.image = skin.add_light(rng, draft.image)
    if rng.random() < 0.28:
        cover = _unused_atlas(rng) if rng.random() < 0.72 else _frame(rng)
        fillers: list[np.ndarray | float] = [0.0, 0.0, rng.uniform(0, 1), blur(image, 6)[::-1], image.mean((0, 1))]
        draft.image = mix(image, fillers[rng.integers(len(fillers))], cover)
        draft.hidden = np.maximum(draft.hidden, cover)


def _labels(draft: _Draft) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of lesions, and those of unlabelled spots. A lesion that is mostly hidden is such a spot."""
    boxes = []
    spots = (draft.spots > 0.4) & (draft.hidden < 0.5)
    for pixels in draft.lesions:
        seen = pixels[draft.hidden[tuple(pixels.T)] < 0.5]
        plain = len(seen) >= max(5, 0.5 * len(pixels))
        spots[tuple(seen.T)] = not plain
        if plain:
            boxes.append([*seen.min(0)[::-1], *(seen.max(0)[::-1] + 1)])
    extents = cv2.connectedComponentsWithStats(spots.astype(np.uint8))[2][1:]
    extents = extents[extents[:, 4] * draft.mm_per_pixel**2 >= SPECK_MM2]
    unlabelled = np.c_[extents[:, :2], extents[:, :2] + extents[:, 2:4]]
    margin = BOX_MARGIN_PX * np.array([-1, -1, 1, 1])
    return (np.reshape(boxes, (-1, 4)) + margin).clip(0, SIZE), (unlabelled + margin).clip(0, SIZE)


def _on_body(rng: Random, material: Material, tone: np.ndarray, mm_per_pixel: float) -> _Draft:
    if material.tiles and rng.random() < 0.25:
        draft = _on_tile(rng, material.tiles[rng.integers(len(material.tiles))], tone, mm_per_pixel)
    else:
        draft = _Draft(rng, skin.bare_skin(rng, SIZE, tone, material.photos.textures).astype("f4"), mm_per_pixel)
        if rng.random() < 0.35:
            draft.image = skin.add_sun_damage(rng, draft.image, mm_per_pixel)
    for _ in range(rng.choice(4, p=[0.3, 0.35, 0.2, 0.15])):
        draft.image, part = add_anatomy(rng, draft.image)
        draft.taken |= part
    _add_stamps(draft, material.photos.stamps, rng.uniform(20, LARGEST_PX, rng.poisson(0.8)))
    with_crops = bool(material.crops) and rng.random() < 0.75
    if with_crops:
        _add_real_skin(draft, material.crops)
    count = rng.choice([0, 3, 7]) if with_crops else rng.choice([0, 3, 12, 22])
    _add_stamps(draft, material.photos.stamps, rng.lognormal(np.log(4.2), 0.55, count) / mm_per_pixel)
    for step, chance in ((skin.add_marks, 0.25), (skin.add_hair, 0.3)):
        if rng.random() < chance:
            draft.image = step(rng, draft.image)
    if rng.random() < 0.75:
        _add_marks(draft)
    _add_surroundings(draft, material.pictures)
    return draft


def make_scene(rng: Random, material: Material) -> Scene:
    """One training image, at a random scale within `MM_PER_PIXEL`."""
    mm_per_pixel = log_uniform(rng, *MM_PER_PIXEL)
    tone = _tone(rng, material)
    kind = rng.random()
    if material.portraits and kind < PORTRAIT_SHARE:
        draft = _on_portrait(rng, material, mm_per_pixel)
        if rng.random() < 0.15:
            _add_marks(draft)
    elif material.photos.whole and kind > 1 - CLOSE_UP_SHARE:
        draft = _on_close_up(rng, material.photos.whole[rng.integers(len(material.photos.whole))], mm_per_pixel)
    else:
        draft = _on_body(rng, material, tone, mm_per_pixel)
    return Scene(_camera(rng, draft.image.astype("f4")), *_labels(draft), skin.tone_group(tone), mm_per_pixel)
