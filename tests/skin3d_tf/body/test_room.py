import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from skin3d_tf.body.room import person_in_room
from skin3d_tf.skin.scans import BodyScan
from tests import samples
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan


def box(sides, middle):
    made = trimesh.creation.box(sides).subdivide_to_size(0.25)
    return Mesh(made.vertices + middle, made.faces)


def furnished_room(floor, rng):
    """Rough walls, a cupboard and a couch."""
    room = join(
        [box([4, 2.6, 5], [0.5, 1.3, 0]).flipped(), box([0.6, 1.8, 1], [2, 0.9, 1]), box([0.7, 0.6, 2], [-1, 0.3, 1])]
    )
    return room.moved(room.vertices + rng.normal([0, floor, 0], 0.002, room.vertices.shape))


@pytest.mark.parametrize(("seed", "scale"), [(0, 0.37), (1, 4.1)])
def test_a_person_is_found_in_a_room_at_any_scale_and_given_the_usual_size(seed, scale, tmp_path):
    body = samples.body(seed)
    scan = join([body, furnished_room(body.vertices[:, 1].min(), np.random.default_rng(seed))])
    scan = scan.moved(scale * Rotation.random(random_state=seed).apply(scan.vertices.copy()))
    uv = np.zeros((len(scan.faces), 3, 2))
    uv[:, 1:] = 0.5 * np.eye(2)
    Image.fromarray(samples.skin_image(16, [])).save(tmp_path / "a.png")
    write_scan(tmp_path / "a.obj", Scan(scan, uv=uv, materials=(Material("", tmp_path / "a.png"),)))
    found = BodyScan(tmp_path / "a.obj", flip_v=False)
    assert found.body.areas.sum() == pytest.approx(scale**2 * body.areas.sum(), rel=0.02)
    assert float(found.guess_units(whole_body=True)) == pytest.approx(1000 / scale, rel=0.1)
    assert found.atlas(1).sheets[0].faces.max() < len(body.faces)


def test_a_bare_body_flat_skin_and_an_empty_room_are_left_as_they_are():
    for mesh in (samples.body(0), samples.plane(20, 1), furnished_room(0, np.random.default_rng(0))):
        assert person_in_room(mesh) is None
