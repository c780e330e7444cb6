"""`meshcnn analyse`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import CLUSTER, MODEL, OUT, STUDY, choice, model_or
from tf_meshcnn.commands.flags import RENUMBER, UNITS
from tf_meshcnn.shipped import TEETH_MODEL


def analyse(scans: list[Path], given: FlagValues) -> list[InputError]:
    """The bite, PAR, Bolton's ratios, arch widths and crowding, from a pair of jaws or one file with both."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.app.study import say_study
    from tf_meshcnn.teeth.correcting.corrections import parse_renumbering
    from tf_meshcnn.teeth.jobs.analyse import analyse_files
    from tf_meshcnn.teeth.jobs.study import analyse_study

    model = model_or(given.model, TEETH_MODEL)
    renumber = parse_renumbering(given.renumber or [])
    if given.study and (renumber or given.jaw):
        raise InputError("--jaw and --renumber are for one patient; correct a study's scans with meshcnn review")
    if given.study:
        return say_study(analyse_study(given.study, given.out, model=model, units=given.units), given.out)
    return say(analyse_files(scans, given.out, model=model, units=given.units, jaw=given.jaw, renumber=renumber))


JAW = choice("jaw", "Overrides the jaw that is inferred for the first scan.", ("upper", "lower"))
COMMANDS = (Command("analyse", "UPPER [LOWER]", analyse, [OUT, MODEL, JAW, UNITS, RENUMBER, STUDY, CLUSTER]),)
