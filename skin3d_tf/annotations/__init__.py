"""Lesions as annotation tools mark them: VIA, COCO and Skin3D's own files."""
