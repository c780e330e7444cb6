"""Serve one result to a browser on this machine, and save what a person corrects there.

Each tab keeps its own list of edits, and sends all of it with the revision of the result that it started from. So undo
needs nothing here, and a tab that has fallen behind another is refused.
"""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import flask
from werkzeug.exceptions import Conflict, Forbidden, HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from tf_meshcnn.app.editor import Editor
from tf_meshcnn.app.errors import InputError, about, describe
from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.store.derived import refresh
from tf_meshcnn.app.store.locks import held
from tf_meshcnn.app.store.places import results_in
from tf_meshcnn.app.store.record import Record, is_result, revision_of
from tf_meshcnn.app.store.writing import set_aside_notice

LOOPBACK = "127.0.0.1"
MOST_REQUEST_BYTES = 16 << 20  # some 30,000 edits
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
BEHIND = "this result was changed in another tab or by another run; reload the page, and make the unsaved edits again"

Opener = Callable[[Path], Editor]


def the_result(folder: Path) -> Path:
    """The result that a person means by a folder: itself, the one result in it, or the one that it is a part of."""
    if not folder.is_dir():
        raise InputError("no such folder; give the folder that holds a result's report.html", folder)
    if is_result(folder):
        return folder
    if is_result(folder.resolve().parent):
        return folder.resolve().parent
    results = list(results_in(folder))
    if len(results) > 1:
        raise InputError(f"it holds {len(results)} results; name one, such as {results[0]}", folder)
    if not results:
        raise InputError("it holds no result; give the folder that holds a result's report.html", folder)
    return results[0]


class Review:
    """A result folder with its editor, which is opened again whenever something else has rewritten the folder."""

    def __init__(self, folder: Path, opener: Opener) -> None:
        self._folder = folder
        self._opener = opener
        self._threads = threading.Lock()
        self._open()

    def _stored_revision(self) -> str:
        return revision_of(self._folder)

    def _open(self) -> None:
        with about(self._folder), held(self._folder):
            revision = self._stored_revision()
            self._editor = self._opener(self._folder)
            self._revision = revision

    def _check_current(self, revision: str) -> None:
        if not revision == self._revision == self._stored_revision():
            raise Conflict(BEHIND)

    def page(self, token: str) -> bytes:
        """The result as it was last saved."""
        with self._threads:
            if self._revision != self._stored_revision():
                self._open()
            saved = self._editor.saved
            session = {"token": token, "revision": self._revision, "edits": saved}
            return self._editor.page(self._editor.after(saved)).html(session)

    def show(self, revision: str, edits: list[Json]) -> Json:
        """The page's state after some edits. Nothing is written."""
        with self._threads:
            self._check_current(revision)
            return self._editor.shown(edits)

    def save(self, revision: str, edits: list[Json]) -> Json:
        """Rewrite the result with some edits, and all that was made from it.

        Returns:
            Its new `revision`, and `notices` for the person: files that were set aside, and what is left out of date.
        """
        with self._threads:
            with held(self._folder):
                self._check_current(revision)
                self._editor.write(self._editor.after(edits))
                self._editor.saved = edits
                record = Record.read(self._folder) or Record(None)
                self._revision = record.revision
            notices = [set_aside_notice(self._folder, record), *map(str, refresh([self._folder], self._editor.makers))]
            return {"revision": self._revision, "notices": list(filter(None, notices))}

    def close(self) -> None:
        """Wait for a save that is under way, and refuse any later one."""
        with self._threads:
            self._revision = ""
            del self._editor


def _check_request(port: int, token: str) -> None:
    """Other pages in the browser, and other users of the machine, can reach the port too."""
    request = flask.request
    host = request.headers.get("Host")
    if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
        raise Forbidden("this server answers only at the address that it printed")
    origin = request.headers.get("Origin")
    if origin != f"http://{host}" and (origin or request.method == "POST"):
        raise Forbidden("this server answers only its own page")
    given = request.headers.get("X-Token") if request.method == "POST" else request.args.get("token")
    if not secrets.compare_digest((given or "").encode(), token.encode()):
        raise Forbidden("open the whole address that the review command printed, with its token")


def _refusal(error: Exception) -> flask.Response:
    """One line of plain text, which the page shows."""
    if isinstance(error, HTTPException):
        return flask.Response(error.description, error.code, mimetype="text/plain")
    if isinstance(error, InputError):
        return flask.Response(str(error).encode("utf-8", "backslashreplace"), 422, mimetype="text/plain")
    return flask.Response(str(describe(error, "that did not work")), 500, mimetype="text/plain")


def _application(review: Review, port: int, token: str) -> flask.Flask:
    application = flask.Flask(__name__, static_folder=None)
    application.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    application.before_request(lambda: _check_request(port, token))
    application.register_error_handler(Exception, _refusal)

    @application.after_request
    def guarded(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @application.get("/")
    def page() -> bytes:
        return review.page(token)

    @application.post("/<any(show, save):action>")
    def answer(action: str) -> Json:
        asked = flask.request.get_json()
        return (review.save if action == "save" else review.show)(asked["revision"], list(asked["edits"]))

    return application


@contextmanager
def listen(folder: Path, opener: Opener, port: int = 0) -> Iterator[tuple[BaseWSGIServer, str]]:
    """Open a result for review.

    Args:
        folder: The result's, or the `--out` folder that holds it alone.
        opener: Makes the editor of a result's folder.
        port: On the loopback address. 0 takes any free one.

    Yields:
        A server that waits for `serve_forever`, and the page's address with its token.

    Raises:
        InputError: The folder is no result that can be corrected, or the port is taken.
    """
    review = Review(the_result(Path(folder)), opener)
    token = secrets.token_urlsafe(32)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log each address, with the token
    try:
        listening = socket.create_server((LOOPBACK, port))  # Werkzeug itself ends the process if it cannot bind
    except (OSError, OverflowError) as error:
        raise InputError(f"{port} is taken or not allowed; give another, or leave it out", "--port") from error
    with listening:
        port = listening.getsockname()[1]
        server = make_server(LOOPBACK, port, _application(review, port, token), threaded=True, fd=listening.fileno())
    with server, closing(review):
        yield server, f"http://{LOOPBACK}:{port}/?token={token}"


def serve(folder: Path, opener: Opener, *, port: int = 0, browser: bool = True) -> None:
    """As `listen`; then print the address, open it in the `browser`, and serve until interrupted."""
    with listen(folder, opener, port) as (server, address):
        print(f"Reviewing {folder} at {address}\nSave in the page, and then press Ctrl+C here.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
