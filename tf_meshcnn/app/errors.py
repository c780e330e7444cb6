"""The one kind of error that a user is meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Something that the user gave cannot be used. The message is one line: the file, then the cause."""

    def __init__(self, cause: str, path: Path | str | None = None) -> None:
        self.cause = " ".join(cause.split())
        self.path = path
        super().__init__(self.cause if path is None else f"{path}: {self.cause}")


@contextmanager
def about(path: Path | str | None) -> Iterator[None]:
    """Name `path` in any `InputError` that has no file yet, and turn system errors into `InputError`."""
    try:
        yield
    except InputError as error:
        if error.path is not None:
            raise
        raise InputError(error.cause, path) from error
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from error


@contextmanager
def parsing(path: Path | str | None, kind: str) -> Iterator[None]:
    """As `about`, around a parser: whatever it raises means that the file is not a sound `kind`."""
    with about(path):
        try:
            yield
        except Exception as error:
            if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
                raise
            detail = str(error)[:160] or type(error).__name__
            raise InputError(f"not a readable {kind} ({detail}); copy or export it again") from error


def describe(error: Exception, path: Path | str) -> InputError:
    """Any failure as one line about `path`, unless it names a file of its own."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, OSError):
        return InputError(error.strerror or str(error), error.filename or path)
    if isinstance(error, MemoryError):
        return InputError("there is not enough memory", path)
    return InputError(f"{type(error).__name__}: {str(error)[:300]}", path)
