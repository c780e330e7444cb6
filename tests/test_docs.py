import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "WORKSPACE.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("*/weights/*/*.md")),
]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_python_examples_run(page, teeth_demo, skin_demo, tmp_path, monkeypatch):
    shutil.copytree(teeth_demo[0], tmp_path / "teeth-demo")
    shutil.copytree(skin_demo[0], tmp_path / "skin-demo")
    monkeypatch.chdir(tmp_path)
    printed = []
    names = {"print": lambda *values: printed.append(values)}
    for example in examples(page):
        exec(example, names)
    assert printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    def exists(name, anchor):
        target = page.parent / name if name else page
        if not anchor or not target.is_file():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
        return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not exists(*link)] == []
