"""The Faster R-CNN that finds lesions in images, with its data and its metrics."""
