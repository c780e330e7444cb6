"""The `meshcnn` command."""

from collections.abc import Sequence

from tf_meshcnn.app.command import run_program
from tf_meshcnn.commands import analyse, demo, finish_line, models, review, segment

COMMANDS = [command for module in (demo, segment, analyse, review, finish_line, models) for command in module.COMMANDS]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_program("meshcnn", COMMANDS, arguments)
