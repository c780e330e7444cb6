"""All that one `review` command offers: the worklist, and each result's page with the way to the next."""

import os
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from html import escape, unescape
from urllib.parse import unquote

from werkzeug.exceptions import NotFound, ServiceUnavailable

from tf_meshcnn.app import pages
from tf_meshcnn.app.editor import NoEditor
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.identity import digest_of
from tf_meshcnn.app.pages import Json
from tf_meshcnn.app.reviewing.review import Asked, Opener, Review
from tf_meshcnn.app.reviewing.unsaved import Unsaved
from tf_meshcnn.app.reviewing.worklist import Item, Worklist
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.locks import held

OPEN_AT_ONCE = 3  # editors, each of which holds its scans in memory
WORKLIST = "worklist"  # in an address, in place of a result's key
LINK_TO_REPORT = re.compile(rf'href="([^":]*)/{re.escape(names.REPORT)}"'.encode())


@dataclass(frozen=True)
class Shown:
    """A page. One that is `from_disk` may have come from anywhere, and gets none of the server's rights."""

    html: bytes
    from_disk: bool = False


def _key_of(item: Item) -> str:
    """Its name in an address, which stays in the browser's history and so must not name a patient."""
    return digest_of(os.fsencode(item.folder).hex())[:16]


class Desk:
    """Requests take turns here. The order of the results stays as the worklist last showed it."""

    def __init__(self, worklist: Worklist, opener: Opener, token: str) -> None:
        self._worklist = worklist
        self._token = token
        self._review = lru_cache(OPEN_AT_ONCE)(partial(Review, opener=opener))
        self._turn = threading.Lock()
        self._closed = False

    def check(self) -> None:
        """Raise `InputError` if the result that was named should have an editor, and cannot be opened."""
        if item := self._worklist.opening:
            with suppress(NoEditor):
                self._review(item.folder)

    def _address(self, item: Item | None) -> str:
        return f"/?token={self._token}&result={_key_of(item) if item else WORKLIST}"

    def _item(self, key: str | None) -> Item:
        if self._closed:
            raise ServiceUnavailable("the review command is stopping; start it again to go on")
        named = (item for item in self._worklist.items if _key_of(item) == key)
        if item := next(named, None) if key else self._worklist.opening:
            return item
        raise NotFound("this result is not in the worklist; open the address that the review command printed")

    def _walk(self, item: Item) -> Json | None:
        """For walk.html."""
        if not self._worklist.is_needed:
            return None
        items = self._worklist.items
        place = items.index(item)
        return {
            "name": item.name,
            "place": place + 1,
            "count": len(items),
            "worklist": self._address(None),
            "previous": self._address(items[place - 1]) if place else None,
            "next": self._address(items[place + 1]) if place + 1 < len(items) else None,
            "related": [(one.name, self._address(one)) for one in self._worklist.related_to(item)],
        }

    def _worklist_page(self) -> bytes:
        self._worklist = Worklist.of(self._worklist.folder)
        rows = [(item, self._address(item), bool(Unsaved.read(item.folder))) for item in self._worklist.items]
        title = f"Worklist: {self._worklist.folder.name}"
        return pages.render("worklist.html", title=title, rows=rows, failures=self._worklist.failures)

    def _read_only(self, item: Item, cause: str) -> bytes:
        """Its report, under the way to the other results. Its own links to their reports lead to their pages."""

        def relinked(link: re.Match[bytes]) -> bytes:
            other = self._worklist.at(item.folder / unquote(unescape(link[1].decode("utf-8", "replace"))))
            return f'href="{escape(self._address(other))}"'.encode() if other else link[0]

        with about(item.folder), held(item.folder):
            report = LINK_TO_REPORT.sub(relinked, (item.folder / names.REPORT).read_bytes())
        bar = pages.render("walk.html", walk=self._walk(item), read_only=cause)
        return report.replace(b"<body>", b"<body>" + bar, 1)

    def page(self, key: str | None) -> Shown:
        """The page of the result with this key, or of the worklist. Without a key, the one to begin with."""
        with self._turn:
            if key == WORKLIST or not (key or self._worklist.opening):
                return Shown(self._worklist_page())
            item = self._item(key)
            session = {"token": self._token, "result": _key_of(item), "walk": self._walk(item)}
            try:
                return Shown(self._review(item.folder).page(session))
            except InputError as error:
                cause = error.cause if error.path in (None, item.folder) else str(error)
                return Shown(self._read_only(item, cause), from_disk=True)

    def answer(self, action: str, key: str | None, asked: Asked) -> Json:
        """As `Review.save` or `Review.show`."""
        with self._turn:
            review = self._review(self._item(key).folder)
            return review.save(asked) if action == "save" else review.show(asked)

    def close(self) -> None:
        """Wait for a save that is under way, and refuse any later one."""
        with self._turn:
            self._closed = True
            self._review.cache_clear()
