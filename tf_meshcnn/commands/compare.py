"""`meshcnn compare`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.options import CLUSTER, MODEL, OUT, STUDY, listed, model_or, parsed
from tf_meshcnn.commands.flags import UNITS
from tf_meshcnn.shipped import TEETH_MODEL


def compare(scans: list[Path], given: FlagValues) -> list[InputError]:
    """What moved, what wore and where the gum receded, between one patient's scans, oldest first."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.app.reading.dates import parse_dates
    from tf_meshcnn.app.study import say_study
    from tf_meshcnn.teeth.jobs.compare import compare_files
    from tf_meshcnn.teeth.jobs.study import compare_study

    model = model_or(given.model, TEETH_MODEL)
    if given.study:
        if given.dates:
            raise InputError("is for one patient; a study's table has the dates", "--dates")
        outcomes = compare_study(given.study, given.out, model=model, units=given.units, reference=given.reference)
        return say_study(outcomes, given.out)
    with about("--dates"):
        dates = parse_dates(given.dates) if given.dates else None
    return say(compare_files(scans, given.out, model=model, units=given.units, reference=given.reference, dates=dates))


def _teeth(text: str) -> list[int]:
    entries = [] if text.strip().lower() == "auto" else text.replace(",", " ").split()
    if not all(entry.isdecimal() for entry in entries):
        raise ValueError("give FDI numbers such as 16,26, or auto")
    return list(map(int, entries))


COMPARING = (
    parsed("reference", "Teeth to superimpose on, such as 16,17,26,27; or 'auto'. Later runs keep them.", _teeth),
    listed("dates", "The visits' dates, such as 2025-03-31, for the plots. Later runs keep them."),
)
COMMANDS = (Command("compare", "FIRST [LATER]...", compare, [OUT, MODEL, UNITS, *COMPARING, STUDY, CLUSTER]),)
