"""Subcommands on absl flags, whose failures are one line each."""

import glob
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from absl import flags

from tf_meshcnn import __version__
from tf_meshcnn.app.errors import InputError, describe
from tf_meshcnn.app.options import REQUIRED, SHIPPED, Option
from tf_meshcnn.app.running.process import SIGNAL_STATUS, exit_on_signals, exit_quickly, hide_warnings


@dataclass(frozen=True)
class Command:
    """`run(paths, flags)` does the work, and returns the errors that it went on past. Its docstring is the help.

    `operands` names the paths. "[NAME]" may be left out, and "NAME..." repeated.
    """

    name: str
    operands: str
    run: Callable[[list[Path], flags.FlagValues], Sequence[InputError] | None]
    options: Sequence[Option] = ()

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip()

    def accepts(self, count: int) -> bool:
        named = len(self.operands.split())
        return count >= named - self.operands.count("[") and (count <= named or self.operands.endswith("..."))


def say_figures(figures: dict[str, float]) -> None:
    print(" ".join(f"{name}={value:.4g}" if value % 1 else f"{name}={value:.0f}" for name, value in figures.items()))


def say_dataset(manifest: dict, out: Path) -> None:
    for entry in manifest["skipped"]:
        print(f"skipped {entry['file']}: {entry['cause']}")
    print(f"{out}: " + ", ".join(f"{entry['examples']} {split}" for split, entry in manifest["splits"].items()))


def _paths(operand: str) -> list[Path]:
    """Windows' shells leave ~ and wildcards to the program."""
    path = Path(operand).expanduser()
    return [path] if os.path.lexists(path) else [*map(Path, sorted(glob.glob(str(path))))] or [path]


def _run_on_cluster(command: Command, paths: list[Path], values: flags.FlagValues) -> Sequence[InputError]:
    """Its workers have working folders of their own, so every path is made absolute."""
    from tf_meshcnn.app.workers.cluster import on_cluster

    def absolute(value: object) -> object:
        if isinstance(value, list):
            return list(map(absolute, value))
        return value.absolute() if isinstance(value, Path) and value != Path(SHIPPED) else value

    for name in values:
        values[name].value = absolute(values[name].value)
    with on_cluster(values.cluster):
        return command.run([path.absolute() for path in paths], values) or []


def _run(program: str, command: Command, arguments: list[str]) -> Sequence[InputError]:
    values = flags.FlagValues()
    for define in command.options:
        define(values)
    name = f"{program} {command.name}"
    required = [flag for flag in REQUIRED if flag in values]
    usage = " ".join(["usage:", name, *command.operands.split(), *(f"--{flag}=DIR" for flag in required), "[flags]"])
    if {"-h", "--help"} & set(arguments):
        print(usage, "", command.summary, values.get_help().partition(":")[2].partition("\nabsl.flags:")[0], sep="\n")
        return []
    try:
        paths = [path for operand in values(arguments)[1:] for path in _paths(operand)]
    except flags.Error as error:
        raise InputError(f"{error}; see --help", name) from error
    if "study" in values and values.study:
        if paths:
            raise InputError("takes the place of the inputs; give one or the other", "--study")
    elif not command.accepts(len(paths)):
        raise InputError(usage)
    for flag in required:
        if not values[flag].value:
            raise InputError(f"give --{flag}=DIR, {values[flag].help.rstrip('.').lower()}", name)
    if "cluster" in values and values.cluster:
        return _run_on_cluster(command, paths, values)
    return command.run(paths, values) or []


def _dispatch(program: str, commands: Sequence[Command], arguments: list[str]) -> Sequence[InputError]:
    if arguments == ["--version"]:
        print(program, __version__)
        return []
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print(f"usage: {program} COMMAND [--help]\n", *(f"  {c.name:15}{c.summary}" for c in commands), sep="\n")
        return []
    by_name = {command.name: command for command in commands}
    if arguments[0] not in by_name:
        raise InputError(f"no command '{arguments[0]}'; there are {', '.join(by_name)}", program)
    return _run(program, by_name[arguments[0]], arguments)


def run_program(program: str, commands: Sequence[Command], arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status. Set SURFACE_SCANS_DEBUG to see tracebacks."""
    exit_on_signals()
    # Work is shared out by scan and by tile. The matrices are small, and idle BLAS threads spin on the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    hide_warnings()
    exit_quickly()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        failures = _dispatch(program, commands, list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return SIGNAL_STATUS + signal.SIGINT
    except Exception as error:
        if os.environ.get("SURFACE_SCANS_DEBUG"):
            raise
        failures = [describe(error, program)]
    for failure in failures:
        print(failure, file=sys.stderr)
    return int(bool(failures))
