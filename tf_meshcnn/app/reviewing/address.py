"""Where the server listens. Started again on the same folder, it takes the same address, so an open page goes on."""

import json
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import digest_of

LOOPBACK = "127.0.0.1"
TOKEN_LIFE_S = 12 * 3600  # a working day
FOR_THE_OWNER = 0o600


def _memory_of(folder: Path) -> Path:
    return platformdirs.user_cache_path("surface-scans", appauthor=False) / "review" / digest_of(ascii(str(folder)))


def _is_fresh(memory: Path) -> bool:
    return time.time() - memory.stat().st_mtime < TOKEN_LIFE_S


def _forget_old(memories: Path) -> None:
    """They would tell which folders were reviewed, and when."""
    for memory in memories.glob("*"):
        with suppress(OSError):
            if not _is_fresh(memory):
                memory.unlink()


def _as_before(memory: Path, port: int) -> tuple[socket.socket, str] | None:
    """None if that was long ago, or its port is taken or not the one that is asked for."""
    with suppress(OSError, ValueError, TypeError):
        earlier_port, token = json.loads(memory.read_bytes())
        if port in (0, earlier_port) and _is_fresh(memory):
            return socket.create_server((LOOPBACK, earlier_port)), token
    return None


def _afresh(memory: Path, port: int) -> tuple[socket.socket, str]:
    try:
        listening = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"{port} is taken or not allowed; give another, or leave it out", "--port") from error
    token = secrets.token_urlsafe(32)
    with suppress(OSError):
        memory.parent.mkdir(parents=True, exist_ok=True)
        with open(memory, "w", opener=lambda path, flags: os.open(path, flags, FOR_THE_OWNER)) as file:
            json.dump([listening.getsockname()[1], token], file)
    return listening, token


@contextmanager
def bound(folder: Path, port: int) -> Iterator[tuple[socket.socket, str]]:
    """A listening socket and its token. `port` 0 takes any. Raises `InputError` if the port is taken."""
    memory = _memory_of(folder)
    _forget_old(memory.parent)
    listening, token = _as_before(memory, port) or _afresh(memory, port)
    with listening:
        yield listening, token
