from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.dates import parse_dates

TYPED = "2025-03-31|2025/3/31|20250331|31.3.2025|3/31/2025|3/31/25|31 March 2025|Mar 31, 2025|31-Mar-25|31. März 2025"
TYPED += "|Monday, March 31st, 2025|31 de marzo de 2025|2025年3月31日|2025-03-31T14:05:00Z|31/03/2025 2:05 pm"


@pytest.mark.parametrize("text", TYPED.split("|"))
def test_dates_as_people_type_them(text):
    assert parse_dates(f"{text}, 2026-01-02".split(",")) == [date(2025, 3, 31), date(2026, 1, 2)]


def test_one_clear_date_settles_the_order_of_the_others():
    assert parse_dates(["03/04/2025", "31/03/2026"])[0] == date(2025, 4, 3)
    assert parse_dates(["03/04/2025", "03/31/2026"])[0] == date(2025, 3, 4)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["03/04/2025"], "could be 2025-03-04 or 2025-04-03"),
        (["03/04/2025", "2025-12-31", "31 May 2026"], "could be"),
        (["03/04/2025", "31/03/2026", "03/31/2027"], "could be"),
        (["24-03-25"], "could be"),
        (["2025-02-30"], "not a date"),
        (["March 2025"], "not a date"),
        (["3 jui 2025"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(entries, cause):
    with pytest.raises(InputError, match=cause):
        parse_dates(entries)


@given(
    st.dates(date(2000, 1, 1), date(2025, 12, 31)), st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%y.%m.%d", "%d %b %y"])
)
def test_a_date_is_never_misread(day, pattern):
    try:
        assert parse_dates([day.strftime(pattern)]) == [day]
    except InputError as error:
        assert str(day) in str(error)
