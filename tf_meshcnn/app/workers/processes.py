"""Run tasks in processes of this machine. Each has one task at a time, so its death costs that task alone."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, wait
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import loky  # unlike the standard pool, it does not run the caller's script again
import psutil

from tf_meshcnn.app.running.cores import CORES_VARIABLE, cores, threads
from tf_meshcnn.app.running.heap import reuse_freed_memory
from tf_meshcnn.app.running.process import exit_on_signals, exit_quickly, hide_warnings
from tf_meshcnn.app.workers.task import Lost, call_packed, packed

OPENCV_THREADS_VARIABLE = "OPENCV_FOR_THREADS_NUM"  # or every worker would start a thread for each of all the cores
WATCH_SECONDS = 0.5
GRACE_SECONDS = 2  # for a task that is told to stop, to clear its draft away


def _follow(parent: psutil.Process) -> None:
    """End this worker when its command has gone, as after a forced kill."""
    with suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _begin(parent_id: int) -> None:
    exit_on_signals()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the command too, which stops its workers
    hide_warnings()
    exit_quickly()
    reuse_freed_memory()
    threading.Thread(target=_follow, args=[psutil.Process(parent_id)], daemon=True).start()


class _Worker:
    """One process, which is started when it is needed, and again after it has died."""

    def __init__(self, function: bytes, own_cores: int) -> None:
        self._function = function
        self._environment = dict.fromkeys((CORES_VARIABLE, OPENCV_THREADS_VARIABLE), str(own_cores))
        self._executor: Any = None
        self._process_id: Any = None
        self._running: Any = None

    def run(self, task: Any) -> Any:
        try:
            if not self._executor:
                self._executor = loky.ProcessPoolExecutor(
                    1, initializer=_begin, initargs=[os.getpid()], env=self._environment
                )
                self._process_id = self._executor.submit(os.getpid)
            self._running = self._executor.submit(call_packed, self._function, task)
            return self._running.result()
        except (BrokenExecutor, SystemExit):
            self.close()
            return Lost()

    def interrupt(self) -> None:
        """Let a task that is under way unwind."""
        if self._running and not self._running.done() and self._process_id.done():
            with suppress(OSError, BrokenExecutor):
                os.kill(self._process_id.result(), signal.SIGTERM)
            wait([self._running], GRACE_SECONDS)

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            busy = not (self._running and self._running.done())
            executor.shutdown(kill_workers=busy)  # one that is killed cannot free its semaphores


def in_processes(function: Callable[[Any], Any], tasks: Sequence[Any], count: int) -> Generator[Any, None, None]:
    """Each task's value in order, or `Lost`. The `count` workers share the cores between them."""
    sent = packed(function)
    workers = [_Worker(sent, max(1, cores() // count)) for _ in range(count)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)
    stopping = threading.Event()

    def run(task: Any) -> Any:
        worker = idle.get()
        try:
            return Lost() if stopping.is_set() else worker.run(task)
        finally:
            idle.put(worker)

    with threads(count) as pool:
        try:
            yield from pool.map(run, tasks)
        finally:
            stopping.set()
            for worker in workers:
                worker.interrupt()
                worker.close()
