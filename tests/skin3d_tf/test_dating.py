"""The visits' dates and their order."""

from datetime import date
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from skin3d_tf.series.album import Album
from skin3d_tf.series.dating import dates_of
from skin3d_tf.series.named_dates import dates_in
from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError


@pytest.fixture
def album(tmp_path):
    def make(taken):
        """`taken` has each file's EXIF date or None. A file in a folder stands for that folder."""
        for shade, (name, day) in enumerate(taken.items()):
            exif = Image.Exif()
            if day:
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 10:00:00"
            (tmp_path / name).parent.mkdir(exist_ok=True)
            Image.new("RGB", (16, 16), (40 * shade, 0, 0)).save(tmp_path / name, exif=exif)
        return Album.of([Source(tmp_path / top) for top in dict.fromkeys(name.split("/")[0] for name in taken)])

    return make


@pytest.mark.parametrize(
    ("name", "day"),
    [
        *((name, date(2025, 3, 31)) for name in ("2025-03-31", "back 2025_03_31", "20250331", "31 March 2025")),
        *((name, None) for name in ("2025", "03-04-2025", "visit 3", "12345678", "1 2 3", "1_1_12.jpg", "")),
    ],
)
def test_a_name_gives_only_a_date_that_is_certain(name, day):
    assert dates_in([Path(name)]).days == [day]


@pytest.mark.parametrize(
    "names",
    [
        ("Smith born 1961-05-17 seen 2025-03-04", "Smith born 1961-05-17 seen 2026-03-31"),
        ("1961-05-17/2025-03-04/back", "1961-05-17/2026-03-31/back"),
        ("IMG_20250304_101010", "IMG-20260331-WA0001"),
        ("04.03.2025", "31.03.2026"),
        ("03_04_2025 back", "03_31_2026 back"),
        ("Müller, Jo 4. März 2025", "visit 2 March 31st, 2026"),
    ],
)
def test_the_visits_names_are_read_together(names):
    assert dates_in(list(map(Path, names))).days == [date(2025, 3, 4), date(2026, 3, 31)]


def test_a_clock_that_was_never_set_gives_way_to_the_names(album):
    visits = album({"2025-03-04/a.jpg": "2000:01:01", "2026-03-10/a.jpg": "2000:01:01"})
    assert dates_of(visits, {}, []) == [date(2025, 3, 4), date(2026, 3, 10)]


def test_dates_come_from_an_earlier_run_or_exif_or_the_folder(album):
    visits = album({"a.jpg": "2020:01:01", "2024-12-31/b.jpg": "2024:05:06", "2025-02-03/c.jpg": None, "d.jpg": None})
    assert dates_of(visits, {0: date(2023, 1, 1)}, []) == [date(2023, 1, 1), date(2024, 5, 6), date(2025, 2, 3), None]


@pytest.mark.parametrize(
    ("taken", "places", "cause"),
    [
        ({"a.jpg": "2025:01:01", "b.jpg": None, "c.jpg": "2024:01:01"}, {}, "it is of 2024-01-01"),
        ({"v/a.jpg": "2024:01:01", "v/b.jpg": "2025:01:01"}, {}, "of the same visit"),
        (dict.fromkeys(["visit1.jpg", "visit10.jpg", "visit2.jpg"]), {}, "its number is lower"),
        (dict.fromkeys(["2026/a.jpg", "2025/a.jpg"]), {}, "its number is lower"),
        (dict.fromkeys(["IMG_20260310_1.jpg", "IMG_20250304_2.jpg"]), {}, "it is of 2025-03-04"),
        (dict.fromkeys(["04.03.2026/a.jpg", "05.06.2025/a.jpg"]), {}, "the date in its name is earlier"),
        (dict.fromkeys(["March 2026/a.jpg", "September 2025/a.jpg"]), {}, "the date in its name is earlier"),
        ({"2026-03-10/a.jpg": "2019:01:01", "2025-03-04/a.jpg": "2020:01:01"}, {}, "the date in its name is earlier"),
        (dict.fromkeys(["b.jpg", "a.jpg"]), {0: 1, 1: 0}, "the earlier result has it before"),
    ],
)
def test_an_order_that_is_contradicted_is_refused(album, taken, places, cause):
    with pytest.raises(InputError, match=cause):
        dates_of(album(taken), {}, [places])


@pytest.mark.parametrize(
    "taken",
    [
        dict.fromkeys(["IMG_9.jpg", "IMG_3.jpg"]),
        {"v10.jpg": "2024:01:01", "v2.jpg": "2025:01:01"},
        dict.fromkeys(["09.03.2025/a.jpg", "04.05.2025/a.jpg"]),
    ],
)
def test_numbers_are_no_objection_to_an_order_that_was_chosen_or_is_dated(album, taken):
    assert len(dates_of(album(taken), {}, [])) == 2
