import pytest

from skin3d_tf.skin.inputs import find_inputs

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n{}f 1/1 2/2 3/3\n"


@pytest.fixture
def folder(tmp_path):
    for name in ("maps/skin.png", "bumps.png", "back.jpg", "photos/leg.jpg", "photos/arm.cr2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"picture")
    (tmp_path / "scan.mtl").write_text("newmtl a\nmap_Kd maps/skin.png\nbump BUMPS.png\n")
    (tmp_path / "scan.obj").write_text(TRIANGLE.format("mtllib scan.mtl\nusemtl a\n"))
    return tmp_path


def names(*paths):
    files, failures = find_inputs(paths)
    assert not failures
    return sorted(path.name for path in files)


def test_only_a_scans_own_images_are_its_textures(folder):
    assert names(folder) == ["arm.cr2", "back.jpg", "leg.jpg", "scan.obj"]
    assert names(folder / "scan.obj", folder / "photos") == ["arm.cr2", "leg.jpg", "scan.obj"]
    assert names(folder / "scan.obj", folder / "bumps.png") == ["bumps.png", "scan.obj"]


def test_a_scan_that_names_no_texture_claims_the_images_beside_it(folder):
    (folder / "scan.mtl").unlink()
    (folder / "scan.obj").write_text(TRIANGLE.format(""))
    assert names(folder) == ["arm.cr2", "leg.jpg", "scan.obj", "skin.png"]
    assert names(folder / "scan.obj", folder / "photos") == ["arm.cr2", "leg.jpg", "scan.obj"]


def test_pictures_without_a_suffix_or_of_a_rare_kind_are_not_passed_over(tmp_path):
    dicom = bytes(128) + b"DICM"
    pictures = {"1.2.840.45": dicom, "IM0001": dicom, "back": b"\xff\xd8\xff\xe0", "neck.gif": b"GIF89a"}
    for name, content in (pictures | {"DICOMDIR": dicom, "README": b"text", "notes.1": b"text"}).items():
        (tmp_path / name).write_bytes(content)
    assert names(tmp_path) == list(pictures)
