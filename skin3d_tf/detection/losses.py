"""The detector's losses: the paper's, which is Faster R-CNN's usual one, and ours.

`labels` are (b, k, 5): y_min, x_min, y_max, x_max, and a kind from `records`.
"""

import math
from dataclasses import dataclass

from skin3d_tf.detection.network import ANCHORS_PER_PLACE, BOX_WEIGHTS, Detector, Features
from skin3d_tf.detection.records import LESION, PADDING, UNLABELLED, within
from tf_meshcnn.app.running.runtime import tf

from official.vision.losses import maskrcnn_losses  # isort: skip (after `network`, which hides the import's noise)
from official.vision.ops import anchor, box_ops  # isort: skip

# Overlaps, as IoU. A box of a few pixels overlaps little even when it is right, so near misses count as neither class.
SURE_ANCHOR = 0.55
SURE_REGION = 0.4
BACKGROUND = 0.18
BESIDE_UNLABELLED = 0.1
SCREENED_ANCHORS = 1024  # the best of each image, among which the hardest background is sought
HARDEST_ANCHORS = 96
PROPOSED_REGIONS = 48
LABELLED_REGIONS = 24
MOST_LESIONS = 1000  # of a tile, for the paper's box head
USUAL_LESIONS = 10  # in a crop; it only sets the loss's scale
USUAL_BOX_PX = 14
AGREEMENT_WEIGHT = 3.0


def paper_loss(detector: Detector, images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The sum of Faster R-CNN's four losses, with official.vision's sampling of anchors and regions."""
    batch = images.shape[0]
    is_lesion = labels[..., 4] == LESION
    boxes = _first_rows(_boxes_of(labels, LESION), MOST_LESIONS)
    outputs = detector.model(
        detector.prepared(images),
        tf.fill([batch, 2], float(detector.tile_px)),
        anchor_boxes={level: tf.tile(grid[None], [batch, 1, 1, 1]) for level, grid in detector.anchors.items()},
        gt_boxes=boxes,
        gt_classes=tf.where(boxes[..., 2] > 0, 1.0, -1.0),
        training=True,
    )
    labeller = anchor.RpnAnchorLabeler()
    own_boxes = [tf.boolean_mask(labels[k, :, :4], is_lesion[k]) for k in range(batch)]
    targets = [labeller.label_anchors(detector.anchors, own, tf.ones_like(own[:, :1])) for own in own_boxes]
    score_targets, box_targets = tf.nest.map_structure(lambda *each: tf.stack(each), *targets)
    sampled = outputs["class_targets"]
    return (
        maskrcnn_losses.RpnScoreLoss(256)(outputs["rpn_scores"], score_targets)
        + maskrcnn_losses.RpnBoxLoss(1 / 9)(outputs["rpn_boxes"], box_targets)
        + maskrcnn_losses.FastrcnnClassLoss()(outputs["class_outputs"], sampled)
        + maskrcnn_losses.FastrcnnBoxLoss(1.0, True)(outputs["box_outputs"], sampled, outputs["box_targets"])
    )


def _boxes_of(labels: tf.Tensor, kind: int) -> tf.Tensor:
    """Other kinds become -1, which official.vision takes for padding."""
    return tf.where(labels[..., 4:] == kind, labels[..., :4], -1.0)


def _first_rows(boxes: tf.Tensor, count: int) -> tf.Tensor:
    """(b, count, 4), cut or padded, for the ops that need a static shape."""
    padded = tf.pad(boxes, [[0, 0], [0, count], [0, 0]], constant_values=PADDING)
    return tf.ensure_shape(padded[:, :count], [boxes.shape[0], count, 4])


@dataclass(frozen=True)
class Caution:
    """A large lesion is worse to miss than a freckle: by this `power` of its size, up to `most` times a false alarm.

    Beyond `widest_px` the cost falls twice as steeply, down to that of a false alarm.
    """

    power: float = 1.5
    most: float = 2.5
    widest_px: float = math.inf

    def cost_of_missing(self, boxes: tf.Tensor) -> tf.Tensor:
        sides = tf.sqrt(tf.reduce_prod(tf.maximum(boxes[..., 2:] - boxes[..., :2], 1), -1))
        falling = tf.maximum(self.most * tf.minimum(self.widest_px / sides, 1) ** (2 * self.power), 1)
        return tf.clip_by_value((sides / USUAL_BOX_PX) ** self.power, 0.5, falling)


USUAL_CAUTION = Caution()


def _is_background(boxes: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    allowed = tf.where(labels[:, None, :, 4] == UNLABELLED, BESIDE_UNLABELLED, BACKGROUND)
    return tf.reduce_all(box_ops.bbox_overlap(boxes, labels[..., :4]) < allowed, 2)


def _anchors_near(detector: Detector, boxes: tf.Tensor) -> tf.Tensor:
    """(k, n): the numbers of the anchors at the nine places about each box's centre, on every level."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    numbers = []
    first = 0
    for level, grid in detector.anchors.items():
        side = grid.shape[0]
        cells = tf.clip_by_value(tf.cast(centres / 2 ** int(level), tf.int32), 1, max(side - 2, 1))[..., None] + [
            -1,
            0,
            1,
        ]
        places = tf.minimum(side * cells[:, 0, :, None] + cells[:, 1, None, :], side**2 - 1)
        own = first + ANCHORS_PER_PLACE * places[..., None] + tf.range(ANCHORS_PER_PLACE)
        numbers.append(tf.reshape(own, [-1, 9 * ANCHORS_PER_PLACE]))
        first += ANCHORS_PER_PLACE * side**2
    return tf.concat(numbers, 1)


def _missed_anchors(detector: Detector, features: Features, labels: tf.Tensor, caution: Caution) -> tf.Tensor:
    """A lesion's weight is shared among the anchors that fit it."""
    lesions = tf.cast(tf.where(labels[..., 4] == LESION), tf.int32)
    true = tf.gather_nd(labels[..., :4], lesions)
    near = _anchors_near(detector, true)
    boxes = detector.anchor_boxes(near)
    overlap = box_ops.bbox_overlap(boxes, true[:, None])[..., 0]
    needed = tf.minimum(0.9 * tf.reduce_max(overlap, 1, keepdims=True), SURE_ANCHOR)
    fits = tf.cast(overlap >= needed, tf.float32)
    near += lesions[:, :1] * detector.anchor_count
    logits = tf.gather(tf.reshape(features.logits, [-1]), near)
    shifts = tf.gather(tf.reshape(features.shifts, [-1, 4]), near)
    misplaced = tf.reduce_sum(tf.abs(shifts - box_ops.encode_boxes(true[:, None] + 0 * boxes, boxes)), 2)
    missed = caution.cost_of_missing(true)[:, None] * tf.nn.softplus(-logits)
    return tf.reduce_sum(fits / tf.reduce_sum(fits, 1, keepdims=True) * (missed + 0.5 * misplaced))


def _false_anchors(detector: Detector, features: Features, labels: tf.Tensor) -> tf.Tensor:
    """Nearly all anchors lie on plain skin, so a random sample of them would teach little about hair or cloth."""
    best = tf.math.top_k(features.logits, min(SCREENED_ANCHORS, detector.anchor_count))
    background = _is_background(detector.anchor_boxes(best.indices), labels)
    hardest = tf.math.top_k(tf.where(background, best.values, -1e4), HARDEST_ANCHORS).values
    return tf.reduce_sum(tf.nn.softplus(hardest))


def _regions(detector: Detector, features: Features, labels: tf.Tensor) -> tf.Tensor:
    """The first labels, shaken a little, and then the best proposals."""
    rows = _first_rows(labels[..., :4], LABELLED_REGIONS)
    shaken = rows + tf.tile(rows[..., 2:] - rows[..., :2], [1, 1, 2]) * tf.random.normal(rows.shape, stddev=0.08)
    images = zip(tf.unstack(features.logits), tf.unstack(features.shifts))
    proposed = tf.stack([detector.proposals(*image, PROPOSED_REGIONS, 0.45, 0.0)[0] for image in images])
    regions = tf.clip_by_value(tf.concat([shaken, proposed], 1), 0, detector.tile_px)
    return tf.stop_gradient(tf.concat([regions[..., :2], tf.maximum(regions[..., 2:], regions[..., :2] + 1)], 2))


def _region_loss(
    regions: tf.Tensor, logits: tf.Tensor, corrections: tf.Tensor, labels: tf.Tensor, caution: Caution
) -> tf.Tensor:
    """A region that spans two lesions is background, so that each gets a box of its own."""
    true = _boxes_of(labels, LESION)
    overlap = box_ops.bbox_overlap(regions, true)
    best = tf.reduce_max(overlap, 2)
    spans_two = (tf.reduce_sum(tf.cast(overlap > 0.22, tf.int32), 2) > 1) & (best < 0.5)
    lesion = tf.cast((best >= SURE_REGION) & ~spans_two, tf.float32)
    real = tf.reduce_max(regions[..., 2:] - regions[..., :2], 2) > 1
    background = tf.cast((_is_background(regions, labels) | spans_two) & real, tf.float32)
    near = (best > BACKGROUND) & ~spans_two
    wanted = tf.where(near[..., None], tf.gather(true, tf.argmax(overlap, 2), batch_dims=1), regions)
    misplaced = tf.reduce_mean(tf.abs(corrections - box_ops.encode_boxes(wanted, regions, BOX_WEIGHTS)), 2)
    wrong = caution.cost_of_missing(wanted) * lesion * tf.nn.softplus(-logits) + background * tf.nn.softplus(logits)
    return tf.reduce_sum(wrong + 0.25 * tf.cast(near, tf.float32) * misplaced)


def another_view(image: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The same skin turned by quarters, perhaps mirrored, enlarged by up to a fifth, shifted, and in other light."""
    side = float(image.shape[0])
    axes = tf.random.shuffle(tf.eye(2)) * tf.sign(tf.random.uniform([2], -1, 1) + 1e-9)
    zoom = tf.exp(tf.random.uniform([], 0.02, math.log(1.2)))
    middle = side / 2 + tf.random.uniform([2], -0.5, 0.5) * side * (1 - 1 / zoom)  # x, y in `image`
    to_image = axes / zoom
    offset = middle - 0.5 - tf.linalg.matvec(to_image, tf.fill([2], side / 2 - 0.5))
    view = tf.raw_ops.ImageProjectiveTransformV3(
        images=tf.cast(image[None], tf.float32) * tf.random.uniform([], 0.8, 1.0),
        transforms=tf.concat([to_image[0], offset[:1], to_image[1], offset[1:], [0, 0]], 0)[None],
        output_shape=image.shape[:2],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )
    corners = (tf.reshape(labels[:, :4], [-1, 2, 2])[..., ::-1] - middle) @ axes * zoom + side / 2
    boxes = tf.concat([tf.reduce_min(corners, 1)[:, ::-1], tf.reduce_max(corners, 1)[:, ::-1]], 1)
    return tf.ensure_shape(view[0], image.shape), within(tf.concat([boxes, labels[:, 4:]], 1), side)


def _disagreement(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Between the first image and the last, on their labels. It is all that is asked of unlabelled spots."""
    kinds = labels[:, :LABELLED_REGIONS, 4]
    scores = tf.sigmoid(logits[:, : tf.shape(kinds)[1]])
    in_both = tf.cast((kinds[0] == kinds[-1]) & (kinds[0] != PADDING), tf.float32)
    return tf.reduce_sum(in_both * tf.square(scores[0] - scores[-1]))


def default_loss(
    detector: Detector, images: tf.Tensor, labels: tf.Tensor, caution: Caution = USUAL_CAUTION
) -> tf.Tensor:
    """Both heads' errors on the batch and on another view of its first image, and how far those two views disagree."""
    view, view_labels = another_view(images[0], labels[0])
    images = tf.concat([tf.cast(images, tf.float32), view[None]], 0)
    labels = tf.concat([labels, view_labels[None]], 0)
    features = detector.features(detector.prepared(images))
    regions = _regions(detector, features, labels)
    logits, corrections = detector.judged(features.pyramid, regions)
    proposing = _missed_anchors(detector, features, labels, caution) + 0.1 * _false_anchors(detector, features, labels)
    judging = _region_loss(regions, logits, corrections, labels, caution)
    return (proposing + judging + AGREEMENT_WEIGHT * _disagreement(logits, labels)) / (USUAL_LESIONS * images.shape[0])
