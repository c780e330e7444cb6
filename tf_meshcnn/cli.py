"""The `meshcnn` command."""

from collections.abc import Sequence

from tf_meshcnn.app.command import run_program
from tf_meshcnn.commands import analyse, compare, demo, finish_line, models, review, segment

MODULES = (demo, segment, analyse, compare, review, finish_line, models)
COMMANDS = [command for module in MODULES for command in module.COMMANDS]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_program("meshcnn", COMMANDS, arguments)
