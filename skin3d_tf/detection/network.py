"""official.vision's Faster R-CNN with the paper's anchors, in two sizes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skin3d_tf.detection.backbone import resnet50
from skin3d_tf.detection.tiles import SUPPRESSION_IOU
from skin3d_tf.shipped import DETECTOR_KIND
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import parsing
from tf_meshcnn.app.runtime import native_logs_hidden, tf, tf_keras

with native_logs_hidden():
    from official.vision.modeling import maskrcnn_model
    from official.vision.modeling.decoders import fpn
    from official.vision.modeling.heads import dense_prediction_heads, instance_heads
    from official.vision.modeling.layers import detection_generator, roi_aligner, roi_generator, roi_sampler
    from official.vision.ops import anchor

ANCHOR_SIZES_PX, ASPECT_RATIOS = (8, 16, 24, 32), (0.75, 1.0, 1.25)
LOWEST_SCORE = 0.02
IMAGE_MEAN, IMAGE_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, as the backbone expects


@dataclass(frozen=True)
class Architecture:
    last_level: int
    filters: int
    hidden: int
    roi_cells: int
    sampled_rois: int


ARCHITECTURES = {"default": Architecture(3, 64, 128, 5, 64), "paper": Architecture(5, 256, 1024, 7, 512)}


def proposals_for(tile_px: int) -> int:
    return max(96, tile_px // 2)


def anchors(levels: range, tile_px: int) -> dict[str, tf.Tensor]:
    """Every size and ratio at every place: (height, width, 12 * 4) for each level."""

    def of_size(level: int, size: int) -> tf.Tensor:
        return anchor.Anchor(level, level, 1, ASPECT_RATIOS, size / 2**level, (tile_px, tile_px)).multilevel_boxes[
            str(level)
        ]

    return {str(level): tf.concat([of_size(level, size) for size in ANCHOR_SIZES_PX], -1) for level in levels}


class Detector:
    """The Keras `model` for square tiles of one size. Its weights fit any other size."""

    def __init__(self, architecture: str, tile_px: int) -> None:
        size, count = ARCHITECTURES[architecture], proposals_for(tile_px)
        self.tile_px, self.levels = tile_px, range(2, size.last_level + 1)
        backbone = resnet50(size.last_level)
        per_place = len(ANCHOR_SIZES_PX) * len(ASPECT_RATIOS)
        self.model = maskrcnn_model.MaskRCNNModel(
            backbone,
            fpn.FPN(backbone.output_specs, 2, size.last_level, size.filters, use_keras_layer=True),
            dense_prediction_heads.RPNHead(2, size.last_level, per_place, num_filters=size.filters),
            instance_heads.DetectionHead(2, num_convs=0, num_fcs=2, fc_dims=size.hidden, class_agnostic_bbox_pred=True),
            roi_generator.MultilevelROIGenerator(
                pre_nms_top_k=count,
                pre_nms_score_threshold=1e-4,
                nms_iou_threshold=0.55,
                num_proposals=count,
                test_pre_nms_top_k=count,
                test_pre_nms_score_threshold=LOWEST_SCORE,
                test_nms_iou_threshold=0.3,
                test_num_proposals=count,
                use_batched_nms=True,
            ),
            # A box of a few pixels overlaps little even when it is right, so near misses count as neither class.
            roi_sampler.ROISampler(False, min(size.sampled_rois, count), 0.4, 0.4, 0.15, 0.0),
            roi_aligner.MultilevelROIAligner(size.roi_cells),
            detection_generator.DetectionGenerator(
                pre_nms_top_k=count,
                pre_nms_score_threshold=LOWEST_SCORE,
                nms_iou_threshold=SUPPRESSION_IOU,
                max_num_detections=count,
                nms_version="batched",
            ),
            class_agnostic_bbox_pred=True,
        )
        self._outputs(tf.zeros([1, 64, 64, 3], tf.uint8), 64, training=False)
        # The paper's Faster R-CNN has no normalisation outside the backbone, and small batches would upset it.
        for layer in self.model.submodules:
            if isinstance(layer, tf_keras.layers.BatchNormalization):
                layer.trainable = False

    def _outputs(self, images: tf.Tensor, tile_px: int, **arguments: Any) -> dict[str, Any]:
        batch = tf.shape(images)[0]
        boxes = {level: tf.tile(grid[None], [batch, 1, 1, 1]) for level, grid in anchors(self.levels, tile_px).items()}
        pixels = (tf.cast(images, tf.float32) - IMAGE_MEAN) / IMAGE_STD
        return self.model(pixels, tf.fill([batch, 2], float(tile_px)), anchor_boxes=boxes, **arguments)

    def training_outputs(self, images: tf.Tensor, boxes_yx: tf.Tensor) -> dict[str, Any]:
        """boxes_yx: (b, k, 4) in official.vision's corner order, padded with -1."""
        classes = tf.where(boxes_yx[..., 2] > 0, 1.0, -1.0)
        return self._outputs(images, self.tile_px, gt_boxes=boxes_yx, gt_classes=classes, training=True)

    def detect(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """(b, tile, tile, 3) uint8 -> `boxes` (b, k, 4) as x_min, y_min, x_max, y_max, and `scores` (b, k)."""
        found = self._outputs(image, self.tile_px, training=False)
        boxes = tf.gather(found["detection_boxes"], [1, 0, 3, 2], axis=2)
        # Padding among the proposals has no area and must not come back as a lesion.
        real = tf.reduce_min(boxes[..., 2:] - boxes[..., :2], 2) >= 1
        return {"boxes": boxes, "scores": tf.where(real, found["detection_scores"], 0.0)}


def load_detector(folder: Path, tile_px: int) -> Detector:
    manifest = stored.read_manifest(folder, DETECTOR_KIND)
    with parsing(folder, DETECTOR_KIND):
        detector = Detector(manifest["architecture"], tile_px)
    stored.load_weights(folder, detector.model)
    return detector
