"""report.html: one offline file."""

import numpy as np
import pytest

from tests import samples
from tests.browsing import drag, opened, picture, pixel_of, press, settle


def test_the_skin_report_shows_the_same_real_skin_at_both_visits(browser, skin_demo):
    with opened(browser, (skin_demo[0] / "report.html").as_uri()) as page:
        assert "no diagnosis" in page.inner_text("body")
        page.select_option("#status", "new")
        page.click(".card >> nth=0")
        settle(page)
        before, after = (picture(page, f"#view{visit}").mean(2) for visit in (0, 1))
        y, x = np.array(after.shape) // 2
        middle = np.s_[y - 3 : y + 3, x - 3 : x + 3]
        assert after[middle].mean() < np.median(after) - 20
        assert before[middle].mean() == pytest.approx(np.median(before), abs=15)
        assert "not there" in page.inner_text("#portraits")

        page.select_option("#status", "stable")
        page.click(".card >> nth=0")
        points = [seen["point"] for seen in page.evaluate("chosen().sightings")]
        start = pixel_of(page, points[0], "panes[0].view")
        page.keyboard.down("Shift")
        drag(page, start, start + np.array([50, -70]))
        page.keyboard.up("Shift")
        drag(page, start, start + np.array([25, 20]))
        left, right = (page.evaluate(f"panes[{visit}].view.project({points[visit]})") for visit in (0, 1))
        assert np.hypot(left[0] - x, left[1] - y) > 50
        np.testing.assert_allclose(right, left, atol=8)

        page.select_option("#status", "any")
        page.select_option("#sort", "size")
        page.select_option("#size", "from 5 mm")
        sizes = [float(text.split(" mm")[0]) for text in page.locator(".card p:nth-child(2)").all_text_contents()]
        latest = {
            row["track"]: float(row["diameter_mm"]) for row in samples.rows(skin_demo[0] / "tracks.csv") if row["id"]
        }
        np.testing.assert_allclose(sizes, sorted((mm for mm in latest.values() if mm >= 5), reverse=True), atol=0.051)

        page.select_option("#size", "any")
        press(page, "Front")
        marked = picture(page, "#view1")
        page.uncheck("#markers")
        settle(page)
        assert (marked != picture(page, "#view1")).any(2).sum() > 200
