import io
from datetime import date

import numpy as np
import pydicom
import pytest
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.encaps import encapsulate

from experiments.drawn_rulers import METRIC, with_ruler
from skin3d_tf.skin.images import read_image
from skin3d_tf.skin.inputs import find_inputs
from skin3d_tf.skin.metadata import date_taken
from skin3d_tf.skin.scans import Photograph, ScaleFrom
from tests import samples
from tf_meshcnn.app.errors import InputError

PICTURE = samples.skin_image(64, [(20, 30, 12)])[:48]


def write_dicom(path, pixels=PICTURE, colours="RGB", bits=8, **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DermoscopicPhotographyImageStorage
    dataset.set_pixel_data(pixels, colours, bits)
    dataset.update({"Modality": "DMS"} | attributes)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def test_dicom_gives_its_pixels_spacing_and_date(tmp_path):
    write_dicom(path := tmp_path / "a.dcm", PixelSpacing=[0.02, 0.02], StudyDate="20250102", ContentDate="20250103")
    photograph = Photograph(path)
    np.testing.assert_array_equal(photograph.image, PICTURE)
    assert (photograph.mm_per_pixel, photograph.scale_from) == (0.02, ScaleFrom.FILE)
    assert Photograph(path, 0.1).mm_per_pixel == 0.1
    assert date_taken(path) == date(2025, 1, 3)


@pytest.mark.parametrize(("stated", "used"), [(0.062, 0.062), (0.006, 0.006), (0.12, None)])
def test_a_spacing_that_a_ruler_contradicts_gives_no_scale(tmp_path, stated, used):
    skin = samples.skin_image(420, [])
    pixels = with_ruler(np.random.default_rng(0), skin, METRIC["millimetres"], 0.06)
    write_dicom(path := tmp_path / "a.dcm", pixels, PixelSpacing=[stated, stated])
    assert Photograph(path).mm_per_pixel == used


def test_dicom_that_wraps_a_jpeg(tmp_path):
    dataset = write_dicom(path := tmp_path / "a.dcm")
    Image.fromarray(PICTURE).save(packed := io.BytesIO(), "JPEG", quality=98, subsampling=1)
    dataset.PixelData = encapsulate([packed.getvalue()])
    dataset["PixelData"].is_undefined_length = True
    dataset.PhotometricInterpretation = "YBR_FULL_422"
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(path, enforce_file_format=True)
    assert np.abs(read_image(path).astype(int) - PICTURE).mean() < 2


def test_oblong_pixels_are_made_square_and_deep_grey_is_scaled(tmp_path):
    write_dicom(path := tmp_path / "a.dcm", np.full((10, 20), 1023, "u2"), "MONOCHROME1", 12, PixelSpacing=[0.2, 0.1])
    photograph = Photograph(path)
    assert photograph.image.shape == (20, 20, 3) and photograph.mm_per_pixel == 0.1
    assert (photograph.image == 191).all()


@pytest.mark.parametrize(
    "spacing", [{"PixelSpacing": [1, 1]}, {"PixelSpacing": [0, 0]}, {"ImagerPixelSpacing": [0.1] * 2}]
)
def test_a_spacing_that_is_not_the_skins_is_no_scale(spacing, tmp_path):
    write_dicom(path := tmp_path / "a.dcm", **spacing)
    assert Photograph(path).mm_per_pixel is None and date_taken(path) is None


def test_dicom_that_is_no_photograph_is_refused(tmp_path):
    write_dicom(tmp_path / "ct.dcm", Modality="CT")
    write_dicom(tmp_path / "film.dcm", np.stack([PICTURE] * 2))
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "film.dcm").read_bytes()[:200])
    for name, cause in (("ct", "no photograph"), ("film", "2 frames"), ("cut", "cut.dcm")):
        with pytest.raises(InputError, match=cause):
            Photograph(tmp_path / f"{name}.dcm")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif"])
@pytest.mark.parametrize(
    ("written", "day"), [("2024:02:29 23:59:01", date(2024, 2, 29)), ("0000:00:00 00:00:00", None)]
)
def test_the_exif_date_is_when_it_was_taken_and_not_when_it_was_edited(suffix, written, day, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2026:01:01 10:00:00"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: written}
    Image.fromarray(PICTURE).save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert date_taken(path) == day


def test_a_folder_gives_jfif_hif_and_dicom(tmp_path):
    import pillow_heif

    Image.fromarray(PICTURE).save(tmp_path / "a.jfif", "JPEG")
    pillow_heif.from_pillow(Image.fromarray(PICTURE)).save(tmp_path / "b.HIF")
    write_dicom(tmp_path / "c.DCM")
    assert [read_image(path).shape for path in find_inputs([tmp_path])[0]] == [PICTURE.shape] * 3
