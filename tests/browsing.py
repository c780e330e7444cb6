"""Open pages as a person would, and click on them."""

import io
import re
import threading
from contextlib import contextmanager

import numpy as np
from PIL import Image

from tf_meshcnn.app.server import listen

REFUSED = re.compile("status of 4|ERR_CONNECTION_REFUSED")  # the page shows these, and `settle` checks that
# Waits until the page's modules have run, and lets a test name whatever they export.
SETTLED = """async () => {
  const { imports } = JSON.parse(document.querySelector("[type=importmap]")?.textContent ?? '{"imports": {}}');
  for (const address of Object.keys(imports)) {
    const module = await import(address);
    for (const name in module) Object.defineProperty(window, name, { get: () => module[name], configurable: true });
  }
  await window.edits?.idle;
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
}"""


def run(program, *arguments):
    assert program.main(list(map(str, arguments))) == 0


@contextmanager
def served(folder, opener):
    """The address of a result's review page."""
    with listen(folder, opener) as (server, address):
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield address
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def opened(browser, address):
    """The page, drawn. Leaving checks that it raised no error and asked for nothing from elsewhere."""
    own = address.partition("?")[0]
    page = browser.new_page(viewport={"width": 1100, "height": 720}, offline=own.startswith("file:"))
    trouble = []
    page.on("pageerror", trouble.append)
    page.on(
        "console", lambda line: line.type == "error" and not REFUSED.search(line.text) and trouble.append(line.text)
    )
    page.on("request", lambda request: request.url.startswith(("data:", own)) or trouble.append(request.url))
    page.set_default_timeout(120_000)
    try:
        page.goto(address)
        page.evaluate(SETTLED)
        yield page
    finally:
        page.close()
    assert not trouble


def settle(page, complaint=""):
    """Wait for the last click's answer, which must be this complaint or none."""
    page.evaluate(SETTLED)
    said = page.text_content("#trouble")
    assert complaint in said if complaint else not said


def press(page, button, complaint=""):
    page.get_by_role("button", name=button, exact=True).click()
    settle(page, complaint)


def save(page):
    assert page.inner_text("#saved") == "Unsaved changes"
    press(page, "Save")
    assert page.inner_text("#saved") == "All saved"


def pixel_of(page, point, view="view"):
    """Where a view shows a point, in the window."""
    corner = page.evaluate(f"{view}.canvas.getBoundingClientRect().toJSON()")
    return np.add(page.evaluate(f"(point) => {view}.project(point)", list(point)), [corner["x"], corner["y"]])


def click(page, *points, view="view"):
    for point in points:
        page.mouse.click(*pixel_of(page, point, view))
    settle(page)


def drag(page, start, end):
    """Between two pixels."""
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()
    settle(page)


def picture(page, selector):
    """An element's pixels as they are on the screen."""
    shot = page.screenshot(clip=page.locator(selector).bounding_box())
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)
