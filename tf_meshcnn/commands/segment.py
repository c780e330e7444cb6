"""`meshcnn segment`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import CLUSTER, MODEL, OUT, choice, model_or
from tf_meshcnn.app.running.heap import reuse_freed_memory
from tf_meshcnn.commands.flags import RENUMBER, UNITS
from tf_meshcnn.shipped import TEETH_MODEL


def segment(scans: list[Path], given: FlagValues) -> list[InputError]:
    """Cut out, number, outline and measure the teeth of scans (STL, PLY, OBJ and others), or of folders of them."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.teeth.correcting.corrections import parse_renumbering
    from tf_meshcnn.teeth.jobs.segment import segment_files

    reuse_freed_memory()
    model = model_or(given.model, TEETH_MODEL)
    renumber = parse_renumbering(given.renumber or [])
    return say(segment_files(scans, given.out, model=model, jaw=given.jaw, units=given.units, renumber=renumber))


SEGMENTING = (
    choice("jaw", "Overrides the jaw that is inferred.", ("upper", "lower")),
    UNITS,
    RENUMBER,
)
COMMANDS = (Command("segment", "SCAN...", segment, [OUT, MODEL, *SEGMENTING, CLUSTER]),)
