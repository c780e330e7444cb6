"""The review server: whom it answers, and that nothing saved is lost."""

import html
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest

from skin3d_tf import cli as skin3d
from tests import samples
from tests.browsing import opened, served, settle
from tf_meshcnn import cli, jobs
from tf_meshcnn.app.identity import digest
from tf_meshcnn.app.reviewing.address import bound
from tf_meshcnn.app.reviewing.unsaved import Unsaved
from tf_meshcnn.app.reviewing.worklist import Worklist
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.earlier_formats import RECEIPT
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan

STORED = Path(__file__).parents[2] / "stored" / "format1"
REMOVE = {"kind": "remove", "tooth": 47}
RENUMBER = {"kind": "renumber", "tooth": 37, "number": 38}


class Tab:
    """Asks as the page does."""

    def __init__(self, address):
        self.address = urlsplit(address)
        status, page = self.ask("GET", f"/?{self.address.query}")
        assert status == 200
        self.page = page
        data = re.search(r'id="data"[^>]*>(.*?)</script>', page)
        self.session = data and json.loads(data[1])["session"]

    def follow(self, text):
        """The page behind a link."""
        link = re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}<', self.page)[1]
        return Tab(urljoin(self.address.geturl(), html.unescape(link)))

    def ask(self, method, path, body=None, headers=None):
        with closing(HTTPConnection(self.address.hostname, self.address.port)) as connection:
            connection.request(method, path, body, {name: value for name, value in (headers or {}).items() if value})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def post(self, action, edits, headers=None):
        own = {"Origin": f"http://{self.address.netloc}", "X-Token": self.session["token"]}
        body = json.dumps({name: self.session[name] for name in ("result", "revision", "saved")} | {"edits": edits})
        return self.ask("POST", f"/{action}", body, own | {"Content-Type": "application/json"} | (headers or {}))


@pytest.fixture(scope="module")
def batch(arch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    for name, shift in (("one", 0), ("two", 1)):
        write_scan(folder / f"{name}.ply", Scan(arch[0].moved(arch[0].vertices + shift)))
    jobs.segment_files(sorted(folder.glob("*.ply")), folder / "out")
    return folder / "out"


@pytest.fixture
def result(batch, tmp_path):
    return shutil.copytree(batch, tmp_path / "out") / "one"


def numbers(folder):
    return {row["number"] for row in samples.rows(folder / "teeth.csv") if row.get("scan", "one") == "one"}


def test_only_the_page_itself_is_answered(result):
    with served(result, open_editor) as address:
        tab = Tab(address)
        assert tab.address.hostname == "127.0.0.1"
        query = tab.address.query
        for path in ("/", "/?token=", "/?token=wrong", "/?token=%C3%A9"):
            assert tab.ask("GET", path)[0] == 403
        assert tab.ask("GET", f"/?{query}", headers={"Host": f"clinic.test:{tab.address.port}"})[0] == 403
        assert tab.ask("GET", f"/?{query}", headers={"Origin": "http://clinic.test"})[0] == 403
        for path in ("/teeth.csv", "/static/teeth.csv", "/../two/teeth.csv"):
            assert tab.ask("GET", f"{path}?{query}")[0] == 404
        for headers in ({"X-Token": ""}, {"X-Token": "wrong"}, {"Origin": ""}, {"Origin": "null"}, {"Host": "a.test"}):
            assert tab.post("save", [REMOVE], headers)[0] == 403
        assert "47" in numbers(result)
        with served(result, open_editor) as second:
            assert urlsplit(second).query != query


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"kind": "remove", "tooth": 36}, "no tooth 36"),
        ({"kind": "renumber", "tooth": 47, "number": 17}, "not a tooth of the lower jaw"),
        ({"kind": "merge", "tooth": 47, "other": 38}, "touches 47"),
        ({"kind": "split", "tooth": 47, "points": [[0, 0, 0]], "snap": True}, "from 2 to"),
        ({"kind": "redraw", "tooth": 47, "points": [[0, 0, 90], [1, 0, 90]], "snap": True}, "on the margin of 47"),
        (
            {"kind": "add", "number": 36, "points": [[0, 0, 90], [1, 0, 90], [0, 1, 90]], "snap": True},
            "not on the scan",
        ),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused_in_words_and_nothing_is_written(result, edit, cause):
    before = numbers(result)
    with served(result, open_editor) as address:
        status, text = Tab(address).post("save", [RENUMBER, edit])
    assert status == 422 and cause in text
    assert numbers(result) == before


def test_a_second_server_cannot_overwrite_the_first_and_goes_on_after_a_reload(result):
    with served(result, open_editor) as first, served(result, open_editor) as second:
        late = Tab(second)
        assert Tab(first).post("save", [REMOVE])[0] == 200
        assert late.post("save", [RENUMBER])[0] == 409
        assert Tab(second).post("save", [RENUMBER])[0] == 200
    assert numbers(result) & {"47", "37", "38"} == {"38"}
    assert numbers(result.parent) == numbers(result)


def test_a_file_that_was_put_in_the_result_meanwhile_is_not_lost(result):
    with served(result, open_editor) as address:
        tab = Tab(address)
        (result / "notes.txt").write_text("mine")
        (result / "teeth.csv").write_text("saved by a spreadsheet")
        status, text = tab.post("save", [REMOVE])
    assert status == 200 and "set-aside/teeth." in text and "47" not in numbers(result)
    assert (result / "notes.txt").read_text() == "mine"


def test_a_save_during_a_rerun_is_kept_by_that_run(result, batch):
    program = """
import sys
from tf_meshcnn import cli
from tf_meshcnn.teeth.jobs import segment
write_result = segment.write_result
def late(*given):
    segment.write_result = write_result
    print("read", flush=True)
    input()
    write_result(*given)
segment.write_result = late
sys.exit(cli.main())
"""
    command = [
        sys.executable,
        "-c",
        program,
        "segment",
        batch.parent / "one.ply",
        f"--out={result.parent}",
        "--units=mm",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rerun:
        assert rerun.stdout.readline() == "read\n"
        with served(result, open_editor) as address:
            assert Tab(address).post("save", [REMOVE])[0] == 200
        rerun.communicate("\n")
    assert rerun.returncode == 0 and "47" not in numbers(result) | numbers(result.parent)
    assert json.loads((result / "corrections.json").read_text())["units"] == "mm"


def test_a_save_makes_the_analysis_and_the_index_again_and_keeps_the_failures(result, batch, tmp_path):
    (tmp_path / "broken.stl").touch()
    jobs.segment_files([tmp_path / "broken.stl"], result.parent)
    analysis = jobs.analyse_files([batch.parent / "one.ply"], result.parent)[-1].folder

    def canine_width():
        return next(
            row["value"]
            for row in samples.rows(analysis / "analysis.csv")
            if "intercanine" in row["measure"] and row["jaw"] == "lower"
        )

    (result.parent / "filed").mkdir()
    analysis = analysis.rename(result.parent / "filed" / "analysis")
    assert canine_width()
    with served(result, open_editor) as address:
        assert Tab(address).post("save", [{"kind": "remove", "tooth": 43}])[0] == 200
    assert not canine_width()
    page = (result.parent / "index.html").read_text()
    assert "Failed" in page and Record.read(analysis).summary in page


def test_a_killed_server_loses_no_saved_edit(result):
    program = "import sys; from tf_meshcnn.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "review", result, "--nobrowser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert Tab(server.stdout.readline().split()[-1]).post("save", [REMOVE])[0] == 200
        finally:
            server.kill()
    assert 47 not in [tooth.number for tooth in open_editor(result).after([]).draft.result.teeth]


def test_unsaved_edits_outlive_the_server_in_the_old_page_and_in_a_new_one(result):
    with served(result, open_editor) as address:
        old = Tab(address)
        old.session |= json.loads(old.post("save", [REMOVE])[1]) | {"saved": [REMOVE]}
        assert old.post("show", [REMOVE, RENUMBER])[0] == 200
    with served(result, open_editor) as again:
        assert again == address
        new = Tab(again)
        assert new.session["edits"][-1] == RENUMBER and "are back" in new.session["notices"][0]
        assert old.post("save", [REMOVE, RENUMBER])[0] == 200
        assert not Tab(again).session["notices"]
    assert numbers(result) & {"47", "37", "38"} == {"38"}


def test_edits_that_were_left_on_an_earlier_revision_are_not_applied(result, batch):
    with served(result, open_editor) as address:
        assert Tab(address).post("show", [REMOVE])[0] == 200
    editor = open_editor(result)
    editor.write(editor.after([RENUMBER]))
    with served(result, open_editor) as address:
        session = Tab(address).session
    assert REMOVE not in session["edits"] and "not applied" in session["notices"][0]


def test_unsaved_edits_that_cannot_be_read_as_edits_do_not_block_the_page(result):
    Unsaved(Record.read(result).revision, 0, [{"tooth": 47}]).write(result)
    with served(result, open_editor) as address:
        assert "not applied" in Tab(address).session["notices"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved as on Linux")
def test_a_token_is_its_owners_alone_names_no_folder_and_is_deleted_when_old(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with bound(Path("P-17"), 0) as (_, token):
        (kept,) = tmp_path.glob("*/review/*")
    assert token in kept.read_text() and "P-17" not in kept.name + kept.read_text()
    assert not kept.stat().st_mode & 0o077
    os.utime(kept, (0, 0))
    with bound(Path("P-18"), 0):
        assert not kept.exists()


def test_a_worklist_puts_doubts_first_and_leads_through_all_results(result, batch, tmp_path):
    out = result.parent
    (tmp_path / "<b>.stl").touch()
    jobs.segment_files([tmp_path / "<b>.stl"], out)
    analysis = jobs.analyse_files([batch.parent / "one.ply"], out)[-1].folder
    deep = shutil.move(out / "two", out / "patient" / "2026" / "two")
    replace(Record.read(deep), doubts=99).write(deep)
    with served(out, open_editor) as address:
        worklist = Tab(address)
        assert "&lt;b&gt;.stl" in worklist.page and "Failed" in worklist.page
        first = worklist.follow("patient/2026/two")
        assert first.session["walk"]["place"] == 1
        assert first.post("save", [REMOVE])[0] == 200
        assert "47" not in numbers(deep) and "47" in numbers(result)
        assert "3 of 3" in first.follow("Next result").follow("Next result").page
        assert worklist.ask("GET", f"/?{worklist.address.query}&result=../one")[0] == 404
    with served(analysis, open_editor) as address:
        shown = Tab(address)
        assert "Read only" in shown.page and "Model analysis" in shown.page
        assert shown.follow("../one").post("save", [REMOVE])[0] == 200
    assert "47" not in numbers(result)


def test_a_studys_worklist_names_patients_as_its_table_does(result):
    index = Record.read(result.parent, names.INDEX)
    replace(index, settings={"study": {"patients": {"one": "12/345"}}}).write(result.parent)
    with served(result.parent, open_editor) as address:
        assert Tab(address).follow("12/345").session["walk"]["name"] == "12/345"


def test_a_report_from_the_disk_has_none_of_the_servers_rights_and_links_to_its_source(browser, result, batch):
    analysis = jobs.analyse_files([batch.parent / "one.ply"], result.parent)[-1].folder
    with served(analysis, open_editor) as address, opened(browser, address) as page:
        assert page.evaluate("origin") == "null"
        with page.expect_navigation():
            page.get_by_role("link", name="../one").click()
        settle(page)
        assert page.inner_text("#saved") == "All saved"


def test_a_result_within_another_is_listed_and_a_part_stands_for_its_result(result):
    inner = shutil.move(result.parent / "two", result / "later" / "two")
    assert {item.folder for item in Worklist.meant_by(result).items} == {result, inner}
    assert Worklist.meant_by(result).opening.folder == Worklist.meant_by(result / "teeth").opening.folder == result
    assert Worklist.meant_by(result / "later").opening.folder == inner


def test_what_cannot_be_opened_gets_a_way_out(result, tmp_path, capsys):
    shutil.unpack_archive(STORED / "teeth-result.zip", tmp_path / "old")
    shutil.copytree(STORED / "tracked", tmp_path / "tracked")
    (result / "teeth" / "empty").mkdir()
    old = tmp_path / "tracked" / "out"
    (old / "report.html").touch()  # the stored copy leaves out its large files
    receipt = json.loads((old / RECEIPT).read_bytes())
    receipt["files"]["report.html"] = digest(old / "report.html")
    (old / RECEIPT).write_text(json.dumps(receipt))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for program, arguments, cause in [
            (cli, [tmp_path / "nowhere"], "no such folder"),
            (cli, [result / "teeth" / "empty"], "holds no result"),
            (cli, [tmp_path / "old" / "out" / "arch"], "run meshcnn segment again with the same --out"),
            (cli, [old], "skin3d review"),
            (cli, [result, f"--port={taken.getsockname()[1]}"], "give another"),
            (skin3d, [old], "again, with the same --out"),
            (skin3d, [result], "meshcnn review"),
        ]:
            assert program.main(["review", "--nobrowser", *map(str, arguments)]) == 1
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line
