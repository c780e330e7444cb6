"""Serve results to a browser on this machine, and save what a person corrects there."""

import logging
import secrets
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import flask
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from tf_meshcnn.app.errors import InputError, describe
from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.reviewing.address import LOOPBACK, bound
from tf_meshcnn.app.reviewing.desk import Desk
from tf_meshcnn.app.reviewing.review import Asked, Opener
from tf_meshcnn.app.reviewing.worklist import Worklist

MOST_REQUEST_BYTES = 16 << 20  # some 30,000 edits
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# A report from the disk gets an origin of its own, so that the server refuses whatever its scripts ask.
SANDBOX = (
    "sandbox allow-scripts allow-modals; default-src 'none'; script-src 'unsafe-inline' data:; "
    "style-src 'unsafe-inline'; img-src data:"
)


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


def _application(desk: Desk, port: int, token: str) -> flask.Flask:
    application = flask.Flask(__name__, static_folder=None)
    application.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    application.before_request(lambda: _check_request(port, token))
    application.register_error_handler(Exception, _refusal)

    @application.after_request
    def guarded(response: flask.Response) -> flask.Response:
        response.headers.extend(HEADERS)
        return response

    @application.get("/")
    def page() -> flask.Response:
        shown = desk.page(flask.request.args.get("result"))
        return flask.Response(shown.html, headers={"Content-Security-Policy": SANDBOX} if shown.from_disk else {})

    @application.post("/<any(show, save):action>")
    def answer(action: str) -> Json:
        body = flask.request.get_json()
        return desk.answer(action, body.get("result"), Asked(body["revision"], list(body["edits"]), body.get("saved")))

    return application


@contextmanager
def listen(folder: Path, opener: Opener, port: int = 0) -> Iterator[tuple[BaseWSGIServer, str]]:
    """Open a result for review, or a worklist of all those in a folder.

    Args:
        folder: A result's, or one that holds results at any depth.
        opener: Makes the editor of a result's folder.
        port: On the loopback address. 0 takes the one that this folder last had, or else any free one.

    Yields:
        A server that waits for `serve_forever`, and the page's address with its token.

    Raises:
        InputError: The folder holds no result, its own result cannot be opened, or the port is taken.
    """
    worklist = Worklist.meant_by(Path(folder))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log each address, with the token
    with bound(worklist.folder, port) as (listening, token):  # Werkzeug itself ends the process if it cannot bind
        desk = Desk(worklist, opener, token)
        desk.check()
        port = listening.getsockname()[1]
        server = make_server(LOOPBACK, port, _application(desk, port, token), threaded=True, fd=listening.fileno())
    with server, closing(desk):
        yield server, f"http://{LOOPBACK}:{port}/?token={token}"


def serve(folder: Path, opener: Opener, *, port: int = 0, browser: bool = True) -> None:
    """As `listen`; then print the address, open it in the `browser`, and serve until interrupted."""
    with listen(folder, opener, port) as (server, address):
        print(f"Reviewing {folder} at {address}\nSave in the page, and then press Ctrl+C here.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
