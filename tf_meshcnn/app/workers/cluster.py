"""Run tasks on a Dask scheduler whose workers share the folders of the scans and the results. No scan is sent."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.workers.task import Lost, call_packed, packed

CONNECT_SECONDS = 10
CLIENT: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within the block, batches and studies run on the scheduler at `address`. Give them absolute paths.

    Raises:
        InputError: Dask is not installed, or no scheduler answers there.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'it needs Dask; install this project with the extra, as in pip install ".[cluster]"', "--cluster"
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no scheduler answers at {address}; give the address that it printed", "--cluster") from error
    token = CLIENT.set(client)
    try:
        with client:
            yield
    finally:
        CLIENT.reset(token)


def on_workers(function: Callable[[Any], Any], tasks: Sequence[Any]) -> Generator[Any, None, None]:
    """Each task's value in order. Dask gives a dead worker's task to another; one that kills several is `Lost`."""
    from distributed import KilledWorker

    client = CLIENT.get()
    if not client.nthreads():
        print("--cluster: waiting for the scheduler's first worker", file=sys.stderr)
    sent = client.submit(bytes, packed(function), pure=False)
    for future in [client.submit(call_packed, sent, task, pure=False) for task in tasks]:
        try:
            yield future.result()
        except KilledWorker:
            yield Lost()
        except CancelledError as error:
            raise InputError("the scheduler has stopped; run the command again to go on", "--cluster") from error
