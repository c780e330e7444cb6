"""`meshcnn analyse`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import CLUSTER, MODEL, OUT, STUDY, model_or
from tf_meshcnn.commands.flags import UNITS
from tf_meshcnn.shipped import TEETH_MODEL


def analyse(scans: list[Path], given: FlagValues) -> list[InputError]:
    """Bolton's ratios, arch widths, crowding and Little's index, from a pair of jaws or one file with both."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.app.study import say_study
    from tf_meshcnn.teeth.jobs.analyse import analyse_files
    from tf_meshcnn.teeth.jobs.study import analyse_study

    model = model_or(given.model, TEETH_MODEL)
    if given.study:
        return say_study(analyse_study(given.study, given.out, model=model, units=given.units), given.out)
    return say(analyse_files(scans, given.out, model=model, units=given.units))


COMMANDS = (Command("analyse", "UPPER [LOWER]", analyse, [OUT, MODEL, UNITS, STUDY, CLUSTER]),)
