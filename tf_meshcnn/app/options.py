"""Kinds of absl flag, and the flags that both commands have. Each is a function that defines it for one subcommand."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from absl import flags

Option = Callable[[flags.FlagValues], object]
SHIPPED = "shipped"


def as_path(text: str) -> Path | None:
    """Shells leave the ~ of `--out=~/x` as it is."""
    return Path(text).expanduser() if text else None


class _Parser(flags.ArgumentParser):
    def __init__(self, convert: Callable[[str], Any]) -> None:
        self._convert = convert

    def parse(self, argument: str) -> Any:
        return self._convert(argument)

    def flag_type(self) -> str:
        return "text"


def parsed(name: str, description: str, convert: Callable[[str], Any]) -> Option:
    """`convert` raises `ValueError` for text that it cannot take."""
    return lambda values: flags.DEFINE(_Parser(convert), name, None, description, values)


def each(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """For entries between commas. An empty one is None."""
    return lambda text: [convert(entry) if entry else None for entry in flags.ListParser().parse(text)]


def text(name: str, description: str) -> Option:
    return parsed(name, description, str)


def path(name: str, description: str) -> Option:
    return parsed(name, description, as_path)


def number(name: str, description: str, default: int | None = None, least: int = 1) -> Option:
    return lambda values: flags.DEFINE_integer(name, default, description, least, flag_values=values)


def real(name: str, description: str, most: float | None = None) -> Option:
    return lambda values: flags.DEFINE_float(name, None, description, 1e-6, most, flag_values=values)


def choice(name: str, description: str, among: Sequence[str], default: str | None = None) -> Option:
    return lambda values: flags.DEFINE(
        flags.EnumParser(among, case_sensitive=False), name, default, f"<{'|'.join(among)}>: {description}", values
    )


def listed(name: str, description: str) -> Option:
    return lambda values: flags.DEFINE_list(name, None, description, values)


def switch(name: str, description: str, default: bool | None = False) -> Option:
    return lambda values: flags.DEFINE_boolean(name, default, description, values)


def model_or(given: Path | None, shipped: Path) -> Path:
    return shipped if given is None or given == Path(SHIPPED) else given


OUT = path("out", "The folder to write.")
MODEL = path("model", "A folder that `train` wrote, in place of the shipped model.")
TRAINING = (
    path("data", "A folder that `build-dataset` wrote."),
    OUT,
    number("steps", "Train to this many steps in all."),
    path("init", f"A model to fine-tune, or '{SHIPPED}'. Without it, training starts afresh."),
    number("batch_size", "Examples in each update."),
)
EXPORTING = (OUT, MODEL, number("version", "The subfolder to write.", 1))
STUDY = path("study", "A table with the columns patient, date and file, in place of the inputs.")
CLUSTER = text("cluster", "The address of a Dask scheduler, whose workers share these folders, to run the jobs on.")
REVIEWING = (
    number("port", "The port on this machine. By default, any free one.", 0, least=0),
    switch("browser", "Open the page. With --nobrowser its address is only printed.", True),
)
REQUIRED = ("data", "out")  # wherever a subcommand has them
