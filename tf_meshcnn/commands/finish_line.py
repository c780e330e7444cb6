"""`meshcnn finish-line`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import MODEL, OUT, listed, model_or
from tf_meshcnn.commands.flags import UNITS
from tf_meshcnn.dies.shipped import FINISH_LINE_MODEL


def finish_line(scans: list[Path], given: FlagValues) -> list[InputError]:
    """Draw the finish line of each prepared tooth, and find its insertion axis."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.dies.jobs import finish_line_files

    model = model_or(given.model, FINISH_LINE_MODEL)
    return say(finish_line_files(scans, given.out, model=model, near=given.near, units=given.units))


NEAR = listed("near", "x,y,z on the preparation, in the coordinates of a quadrant or an arch.")
COMMANDS = (Command("finish-line", "DIE...", finish_line, [OUT, MODEL, NEAR, UNITS]),)
