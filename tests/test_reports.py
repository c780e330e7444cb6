import io
from contextlib import contextmanager

import numpy as np
from PIL import Image


@contextmanager
def opened(browser, path):
    """The page, drawn. Leaving checks that it raised no error and asked for nothing but itself."""
    page, trouble = browser.new_page(viewport={"width": 1100, "height": 900}, offline=True), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", "blob:", path.as_uri())) or trouble.append(request.url),
    )
    page.set_default_timeout(120_000)
    page.goto(path.as_uri())
    page.evaluate("async () => { await window.drawn; }")
    yield page
    page.close()
    assert not trouble


def painted_share(page, selector):
    pixels = np.asarray(
        Image.open(io.BytesIO(page.screenshot(clip=page.locator(selector).bounding_box()))).convert("RGB")
    )
    return (pixels.min(2) < 235).mean()


def test_the_teeth_report_draws_the_arch_and_its_chart(browser, teeth_demo):
    with opened(browser, teeth_demo[0] / "generated_arch" / "report.html") as page:
        assert painted_share(page, "#arch") > 0.08
        assert [text.split()[0] for text in page.locator(".chart .absent").all_inner_texts()] == ["48", "38"]
        page.get_by_role("button", name="Area").click()
        areas = [float(text) for text in page.locator("tbody td:nth-child(7)").all_inner_texts()]
        assert len(areas) == 14 and areas == sorted(areas)
        page.emulate_media(media="print")
        assert painted_share(page, ".still") > 0.08


def test_the_skin_report_leads_with_new_lesions_and_turns_to_a_row(browser, skin_demo):
    with opened(browser, skin_demo[0] / "report.html") as page:
        first, before = page.locator("tbody tr").first, painted_share(page, "#body1")
        assert before > 0.04 and "new" in first.inner_text() and first.locator("img").count() == 2
        assert "no diagnosis" in page.inner_text("body")
        first.click()
        page.evaluate("async () => { await window.drawn; }")
        centre = page.evaluate("Object.values(body1.layout.scene.camera.center)")
        np.testing.assert_allclose(2 * np.array(centre), page.evaluate("scene.bodies[1].marks[0].at"))
        assert painted_share(page, "#body1") != before
