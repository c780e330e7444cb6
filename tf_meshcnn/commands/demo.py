"""`meshcnn demo`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import OUT


def demo(_: list[Path], given: FlagValues) -> list[InputError]:
    """Segment a generated arch, and compare three generated visits."""
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.teeth.jobs.demo import demo as run

    return say(run(given.out))


COMMANDS = (Command("demo", "", demo, [OUT]),)
