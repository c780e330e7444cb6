"""How a command's process, or one of its workers, takes signals and warnings, and ends."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings

ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # each system has some of them
SIGNAL_STATUS = 128  # a shell reports a signal as this plus its number


def exit_on_signals() -> None:
    """Unwind, so that drafts with patients' data in them are cleared away. What nohup ignores stays ignored."""
    if threading.current_thread() is threading.main_thread():
        for ending in (getattr(signal, name) for name in ENDING_SIGNALS if hasattr(signal, name)):
            if signal.getsignal(ending) != signal.SIG_IGN:
                signal.signal(ending, lambda received, _: sys.exit(SIGNAL_STATUS + received))


def hide_warnings() -> None:
    """Libraries' remarks on a bad file would bury the one line about it."""
    if not os.environ.get("SURFACE_SCANS_DEBUG"):
        warnings.simplefilter("ignore")


def exit_quickly() -> None:
    """Python would search all that it has imported for cycles, which takes a tenth of a second."""
    atexit.register(gc.freeze)
