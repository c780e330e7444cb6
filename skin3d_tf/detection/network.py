"""official.vision's Faster R-CNN with the paper's anchors, as three stages that are trained, exported and converted.

Boxes here are in official.vision's order, y_min, x_min, y_max, x_max, until `Detector.found` gives them out.
"""

from pathlib import Path
from typing import NamedTuple

from skin3d_tf.detection.architecture import ANCHOR_SIZES_PX, ASPECT_RATIOS, Architecture, read_architecture
from skin3d_tf.detection.backbone import resnet50
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import native_logs_hidden, tf, tf_keras

try:
    with native_logs_hidden():
        from official.vision.modeling import maskrcnn_model
        from official.vision.modeling.decoders import fpn
        from official.vision.modeling.heads import dense_prediction_heads, instance_heads
        from official.vision.modeling.layers import detection_generator, roi_aligner, roi_generator, roi_sampler
        from official.vision.ops import anchor, box_ops
except ModuleNotFoundError as error:
    raise InputError(
        "training, exporting or converting a detector needs tf-models-official, which has no Windows release; "
        "use WSL, Linux or macOS. A model that this release has trained there also runs here"
    ) from error

ANCHORS_PER_PLACE = len(ANCHOR_SIZES_PX) * len(ASPECT_RATIOS)
LOWEST_SCORE = 0.02
SAME_PROPOSAL_IOU = 0.3
SAME_LESION_IOU = 0.25  # the boxes of two small moles that nearly touch overlap by less
CANDIDATES_PER_PROPOSAL = 16  # a lesion excites about as many anchors
BOX_WEIGHTS = (10.0, 10.0, 5.0, 5.0)  # official.vision's encoding of the box head's targets
IMAGE_MEAN = (123.675, 116.28, 103.53)  # ImageNet's, as the backbone expects
IMAGE_STD = (58.395, 57.12, 57.375)


class Features(NamedTuple):
    """The `pyramid` by level, and for all anchors the proposal head's `logits` (b, a) and `shifts` (b, a, 4)."""

    pyramid: dict[str, tf.Tensor]
    logits: tf.Tensor
    shifts: tf.Tensor


def anchors(levels: range, tile_px: int) -> dict[str, tf.Tensor]:
    """Every size and ratio at every place: (height, width, 12 * 4) for each level."""

    def of_size(level: int, size: int) -> tf.Tensor:
        grid = anchor.Anchor(level, level, 1, ASPECT_RATIOS, size / 2**level, (tile_px, tile_px))
        return grid.multilevel_boxes[str(level)]

    return {str(level): tf.concat([of_size(level, size) for size in ANCHOR_SIZES_PX], -1) for level in levels}


def with_local_contrast(pixels: tf.Tensor) -> tf.Tensor:
    """Each pixel against the 40 or so around it, with small differences and hue amplified, plus some of their colour.

    A faint lesion differs from its skin by a few levels of 255. The COCO backbone barely responds to that, dim light
    shrinks it further, and 8-bit arithmetic would round it away.
    """
    cells = tf.nn.avg_pool2d(pixels, 8, 8, "VALID")
    around = tf.nn.avg_pool2d(tf.nn.avg_pool2d(cells, 5, 1, "SAME"), 3, 1, "SAME")
    around = tf.image.resize(around, pixels.shape[1:3])
    difference = (pixels - around) / (around + 16)
    amplified = tf.nn.conv2d(difference, (2 * tf.eye(3) - 1 / 3)[None, None], 1, "VALID")  # keeps grey, doubles hue
    return 2.2 * amplified * tf.math.rsqrt(tf.square(amplified) + 0.3**2) + (around - IMAGE_MEAN) / 150


def best_distinct(boxes: tf.Tensor, scores: tf.Tensor, count: int, max_iou: float, least: float) -> list[tf.Tensor]:
    """Non-maximum suppression of one image's boxes: `count` boxes and their scores, padded with zeros."""
    chosen, valid = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=scores,
        max_output_size=count,
        iou_threshold=max_iou,
        score_threshold=least,
        pad_to_max_output_size=True,
    )
    real = tf.range(count) < valid
    chosen = tf.where(real, tf.reshape(chosen, [count]), 0)
    kept = tf.cast(real, tf.float32)
    return [tf.gather(boxes, chosen) * kept[:, None], tf.gather(scores, chosen) * kept]


def _faster_rcnn(size: Architecture) -> tf_keras.Model:
    """The generators and the sampler have the usual settings, with which the paper's configuration trains."""
    backbone = resnet50(size.last_level)
    model = maskrcnn_model.MaskRCNNModel(
        backbone,
        fpn.FPN(backbone.output_specs, 2, size.last_level, size.filters, use_keras_layer=True),
        dense_prediction_heads.RPNHead(2, size.last_level, ANCHORS_PER_PLACE, num_filters=size.filters),
        instance_heads.DetectionHead(2, num_convs=0, num_fcs=2, fc_dims=size.hidden, class_agnostic_bbox_pred=True),
        roi_generator.MultilevelROIGenerator(use_batched_nms=True),
        roi_sampler.ROISampler(),
        roi_aligner.MultilevelROIAligner(size.roi_cells),
        detection_generator.DetectionGenerator(apply_nms=False),
        class_agnostic_bbox_pred=True,
    )
    few_anchors = {level: grid[None] for level, grid in anchors(size.levels, 32).items()}
    model(tf.zeros([1, 32, 32, 3]), tf.fill([1, 2], 32.0), anchor_boxes=few_anchors, training=False)
    # The paper's Faster R-CNN has no normalisation outside the backbone, and small batches would upset it.
    for layer in model.submodules:
        if isinstance(layer, tf_keras.layers.BatchNormalization):
            layer.trainable = False
    return model


class Detector:
    """The Keras `model` for square tiles of one size. Its weights fit any other size, which can share it."""

    def __init__(self, architecture: Architecture, tile_px: int, model: tf_keras.Model | None = None) -> None:
        self.architecture = architecture
        self.tile_px = tile_px
        self.model = model or _faster_rcnn(architecture)
        self.anchors = anchors(architecture.levels, tile_px)
        by_place = tf.concat([tf.reshape(grid, [-1, ANCHORS_PER_PLACE, 4]) for grid in self.anchors.values()], 0)
        self.anchor_count = len(by_place) * ANCHORS_PER_PLACE
        # Kept as two small tables, because a converted model would otherwise store every anchor.
        self._places = (by_place[:, 0, :2] + by_place[:, 0, 2:]) / 2
        self._shapes = by_place[0] - tf.tile(self._places[0], [2])

    def anchor_boxes(self, numbers: tf.Tensor) -> tf.Tensor:
        """The anchors with these numbers, which count as `Features.logits` does."""
        places = tf.gather(self._places, numbers // ANCHORS_PER_PLACE)
        return tf.concat([places, places], -1) + tf.gather(self._shapes, numbers % ANCHORS_PER_PLACE)

    def prepared(self, images: tf.Tensor) -> tf.Tensor:
        """Stage 1: (b, tile, tile, 3) from 0 to 255 -> what the backbone takes."""
        pixels = tf.cast(images, tf.float32)
        return with_local_contrast(pixels) if self.architecture.local_contrast else (pixels - IMAGE_MEAN) / IMAGE_STD

    def features(self, pixels: tf.Tensor) -> Features:
        """Stage 2, which is nearly all of the work: the backbone, the pyramid and the proposal head."""
        pyramid = self.model.decoder(self.model.backbone(pixels))
        scores, shifts = self.model.rpn_head(pyramid)
        batch = pixels.shape[0]
        return Features(
            dict(pyramid),
            tf.concat([tf.reshape(scores[level], [batch, -1]) for level in self.anchors], 1),
            tf.concat([tf.reshape(shifts[level], [batch, -1, 4]) for level in self.anchors], 1),
        )

    def proposals(
        self, logits: tf.Tensor, shifts: tf.Tensor, count: int, max_iou: float, least: float
    ) -> list[tf.Tensor]:
        """One image's best `count` regions and their scores, padded with zeros."""
        best = tf.math.top_k(logits, min(CANDIDATES_PER_PROPOSAL * count, logits.shape[0]))
        boxes = box_ops.decode_boxes(tf.gather(shifts, best.indices), self.anchor_boxes(best.indices))
        return best_distinct(tf.clip_by_value(boxes, 0, self.tile_px), tf.sigmoid(best.values), count, max_iou, least)

    def judged(self, pyramid: dict[str, tf.Tensor], regions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The box head on regions (b, k, 4): each one's log odds of being a lesion, and its encoded correction."""
        classes, corrections = self.model.detection_head[0](self.model.roi_aligner(pyramid, regions))
        return classes[..., 1] - classes[..., 0], corrections

    def found(self, features: Features) -> dict[str, tf.Tensor]:
        """Stage 3, for one image: `boxes` (k, 4) as x_min, y_min, x_max, y_max, and falling `scores` (k,)."""
        count = max(96, self.tile_px // 2)
        regions, proposed = self.proposals(
            features.logits[0], features.shifts[0], count, SAME_PROPOSAL_IOU, LOWEST_SCORE
        )
        regions = tf.concat([regions[:, :2], tf.maximum(regions[:, 2:], regions[:, :2] + 1)], 1)
        logits, corrections = self.judged(features.pyramid, regions[None])
        boxes = box_ops.decode_boxes(corrections[0], regions, BOX_WEIGHTS)
        boxes = tf.clip_by_value(boxes, 0, self.tile_px)
        scores = tf.sigmoid(logits[0]) * tf.cast(proposed > 0, tf.float32)
        boxes, scores = best_distinct(boxes, scores, count, SAME_LESION_IOU, LOWEST_SCORE)
        return {"boxes": tf.gather(boxes, [1, 0, 3, 2], axis=1), "scores": scores}

    def detect_one(self, tile: tf.Tensor) -> dict[str, tf.Tensor]:
        """All three stages on a (tile, tile, 3) uint8 image."""
        return self.found(self.features(self.prepared(tile[None])))

    def detect(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """(b, tile, tile, 3) uint8 -> `boxes` (b, k, 4) and `scores` (b, k), as `found` gives them."""
        return tf.map_fn(self.detect_one, image, fn_output_signature={"boxes": tf.float32, "scores": tf.float32})


def load_detector(folder: Path, tile_px: int) -> Detector:
    """The stored model in `folder`. Raises InputError if it is no detector, or damaged."""
    detector = Detector(read_architecture(folder), tile_px)
    stored.load_weights(folder, detector.model)
    return detector
