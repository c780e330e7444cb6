"""`meshcnn finish-line`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import CLUSTER, MODEL, OUT, listed, model_or, path, switch
from tf_meshcnn.commands.flags import UNITS
from tf_meshcnn.dies.shipped import FINISH_LINE_MODEL


def finish_line(scans: list[Path], given: FlagValues) -> list[InputError]:
    """Find every prepared tooth of each scan, draw its finish line and measure it."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.dies.jobs import finish_line_files
    from tf_meshcnn.prepared_teeth import numbers_of

    outcomes = finish_line_files(
        scans,
        given.out,
        model=model_or(given.model, FINISH_LINE_MODEL),
        near=given.near,
        units=given.units,
        antagonist=given.antagonist,
        numbering=numbers_of if given.numbers else None,
    )
    return say(outcomes)


NEAR = listed("near", "x,y,z on a preparation, to take that one alone or to add it to the scan's result.")
ANTAGONIST = path("antagonist", "The opposing jaw, in the scan's own coordinates, if it is a file of its own.")
NUMBERS = switch("numbers", "Name preparations by their FDI numbers. --nonumbers is quicker.", True)
COMMANDS = (Command("finish-line", "SCAN...", finish_line, [OUT, MODEL, NEAR, ANTAGONIST, NUMBERS, UNITS, CLUSTER]),)
