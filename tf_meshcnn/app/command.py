"""Subcommands on absl flags, whose failures are one line each."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from absl import flags

from tf_meshcnn import __version__
from tf_meshcnn.app.errors import InputError, describe

Options = Callable[[flags.FlagValues], object]


@dataclass(frozen=True)
class Command:
    """`run(paths, flags)` does the work, and returns the errors that it went on past. Its docstring is the help."""

    name: str
    operands: str
    run: Callable[[list[Path], flags.FlagValues], Sequence[InputError] | None]
    options: Sequence[Options] = ()

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip()

    def accepts(self, count: int) -> bool:
        named = len(self.operands.split())
        return count >= named if self.operands.endswith("...") else count == named


def text(name: str, description: str, default: str | None = None, *, required: bool = False) -> Options:
    return lambda values: flags.DEFINE_string(name, default, description, values, required=required)


def number(name: str, description: str, default: int | None = None, least: int = 1) -> Options:
    return lambda values: flags.DEFINE_integer(name, default, description, least, flag_values=values)


def real(name: str, description: str, most: float | None = None) -> Options:
    return lambda values: flags.DEFINE_float(name, None, description, 1e-6, most, flag_values=values)


def choice(name: str, description: str, among: Sequence[str], default: str | None = None) -> Options:
    return lambda values: flags.DEFINE(
        flags.EnumParser(among, case_sensitive=False), name, default, f"<{'|'.join(among)}>: {description}", values
    )


def listed(name: str, description: str) -> Options:
    return lambda values: flags.DEFINE_list(name, None, description, values)


def switch(name: str, description: str, default: bool | None = False) -> Options:
    return lambda values: flags.DEFINE_boolean(name, default, description, values)


OUT = text("out", "The folder to write.", required=True)
MODEL = text("model", "A folder that `train` wrote, in place of the shipped model.")
TRAINING = (
    text("data", "A folder that `build-dataset` wrote.", required=True),
    OUT,
    number("steps", "Train to this many steps in all."),
    text("init", "A model to fine-tune, or 'shipped'. Without it, training starts afresh."),
    number("batch_size", "Examples in each update."),
)
EXPORTING = (OUT, MODEL, number("version", "The subfolder to write.", 1))


def path_or(value: str | None, otherwise: Path) -> Path:
    return Path(value) if value and value != "shipped" else otherwise


def say_figures(figures: dict[str, float]) -> None:
    print(" ".join(f"{name}={value:.4g}" if value % 1 else f"{name}={value:.0f}" for name, value in figures.items()))


def say_dataset(manifest: dict, out: str) -> None:
    for entry in manifest["skipped"]:
        print(f"skipped {entry['file']}: {entry['cause']}")
    print(f"{out}: " + ", ".join(f"{entry['examples']} {split}" for split, entry in manifest["splits"].items()))


def _dispatch(program: str, commands: Sequence[Command], arguments: list[str]) -> Sequence[InputError]:
    if arguments == ["--version"]:
        print(program, __version__)
        return []
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(f"usage: {program} COMMAND [--help]\n", *(f"  {c.name:15}{c.summary}" for c in commands), sep="\n")
        return []
    command = next((command for command in commands if command.name == arguments[0]), None)
    if not command:
        raise InputError(f"no command '{arguments[0]}'; there are {', '.join(c.name for c in commands)}", program)
    values, usage = flags.FlagValues(), " ".join(f"usage: {program} {command.name} {command.operands} [flags]".split())
    for define in command.options:
        define(values)
    if {"-h", "--help"} & set(arguments):
        print(usage, "", command.summary, values.get_help().partition(":")[2].partition("\nabsl.flags:")[0], sep="\n")
        return []
    try:
        operands = values(arguments)[1:]
    except flags.Error as error:
        raise InputError(f"{error}; see --help", f"{program} {command.name}") from error
    if not command.accepts(len(operands)) or ("out" in values and not values.out):
        raise InputError(usage)
    return command.run([Path(operand) for operand in operands], values) or []


def run_program(program: str, commands: Sequence[Command], arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. Set SURFACE_SCANS_DEBUG to see tracebacks."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that drafts are cleared away
    if not os.environ.get("SURFACE_SCANS_DEBUG"):
        warnings.simplefilter("ignore")  # libraries' remarks on a bad file would bury the one line about it
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        failures = _dispatch(program, commands, list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("SURFACE_SCANS_DEBUG"):
            raise
        failures = [describe(error, program)]
    for failure in failures:
        print(failure, file=sys.stderr)
    return int(bool(failures))
