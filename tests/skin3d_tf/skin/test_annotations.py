import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from skin3d_tf.annotations.files import Annotated, is_annotation_file, read_annotations, write_coco
from tf_meshcnn.app.errors import InputError

RECT = {"name": "rect", "x": 1, "y": 2, "width": 3, "height": 4}
POINT = {"name": "point", "cx": 50, "cy": 60}


def coco(tmp_path, names, *changes):
    """A box of each category, at x = its place in `names`."""
    notes = [{"id": k, "image_id": 1, "category_id": k, "bbox": [k, 45, 40, 10]} for k in range(len(names))]
    for note, change in zip(notes, changes):
        note |= change
    categories = [{"id": k, "name": name} for k, name in enumerate(names)]
    content = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": notes, "categories": categories}
    (tmp_path / "a.json").write_text(json.dumps(content))
    return read_annotations(tmp_path / "a.json")[0].boxes.tolist()


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        (["lesion", "ruler"], [0]),
        (["coin", "skin_lesion", "Melanoma"], [1, 2]),
        (["nevus", "BCC", "sticker", "not a lesion"], [0, 1]),
        (["object"], [0]),
    ],
)
def test_only_lesions_are_lesions(names, kept, tmp_path):
    assert [box[0] for box in coco(tmp_path, names)] == kept


def test_unclear_categories_are_refused(tmp_path):
    with pytest.raises(InputError, match="which of the categories 'other' are lesions"):
        coco(tmp_path, ["nevus", "other"])


def test_crowds_turned_boxes_and_bare_outlines(tmp_path):
    turned = {"bbox": [30, 45, 40, 10], "attributes": {"rotation": 90.0}}
    outline = {"bbox": [], "segmentation": [[1, 2, 4, 3, 2, 6]]}
    assert coco(tmp_path, ["lesion"] * 3, {"iscrowd": 1}, turned, outline) == [[45, 30, 55, 70], [1, 2, 4, 6]]


def via_csv():
    shapes = [json.dumps(shape).replace('"', '""') for shape in (RECT, POINT)]
    rows = [f'a.jpg,"{shapes[0]}","{{""lesion_id"":undefined}}"', f'a.jpg,"{shapes[1]}","{{""lesion_id"":""p""}}"']
    return "\n".join(["filename,region_shape_attributes,region_attributes", *rows])


REGIONS = [{"shape_attributes": RECT}, {"shape_attributes": POINT, "region_attributes": {"lesion_id": "p"}}]
VIA_FILES = {
    "a.csv": via_csv(),
    "export.json": json.dumps({"a.jpg1": {"filename": "a.jpg", "regions": REGIONS}}),
    "project.json": json.dumps({"_via_img_metadata": {"1": {"filename": "a.jpg", "regions": REGIONS}}, "more": 1}),
    "version1.json": json.dumps({"a.jpg1": {"filename": "a.jpg", "regions": dict(enumerate(REGIONS))}}),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", VIA_FILES)
def test_vias_forms_with_a_point(name, encoding, tmp_path):
    (tmp_path / name).write_text(VIA_FILES[name], encoding)
    assert is_annotation_file(tmp_path / name)
    (image,) = read_annotations(tmp_path / name)
    assert image.boxes.tolist() == [[1, 2, 4, 6]]
    assert image.with_points_boxed(10).boxes.tolist() == [[1, 2, 4, 6], [45, 55, 55, 65]]
    assert image.with_points_boxed(10).ids == ["", "p"]


def test_other_json_is_refused(tmp_path):
    (tmp_path / "a.json").write_text('{"shapes": []}')
    with pytest.raises(InputError, match="neither COCO"):
        read_annotations(tmp_path / "a.json")


def test_our_coco_file_suits_pycocotools_and_via(tmp_path):
    write_coco(tmp_path / "a.json", [Annotated("a.jpg", np.array([[1, 2, 11, 22]], "f4"), ["x"])], [(30, 40)])
    truth = COCO(str(tmp_path / "a.json"))
    assert truth.annToMask(truth.anns[1]).sum() == 200
    found = truth.loadRes([{"image_id": 1, "category_id": 1, "bbox": [1, 2, 10, 20], "score": 1}])
    scores = COCOeval(truth, found, "bbox")
    for step in (scores.evaluate, scores.accumulate, scores.summarize):
        step()
    assert scores.stats[0] == pytest.approx(1)
    # What import_coco_annotations_from_json of VIA 2 reads without looking whether it is there.
    assert "info" in truth.dataset
    assert truth.cats[1]["supercategory"]
    assert truth.anns[1]["segmentation"] == [[1, 2, 11, 2, 11, 22, 1, 22]]
