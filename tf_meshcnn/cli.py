"""The `meshcnn` command. Imports wait until a subcommand runs, so that --help is instant."""

from collections.abc import Sequence
from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app import command
from tf_meshcnn.app.command import MODEL, OUT, Command, choice, listed, number, path_or
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.shipped import NETWORKS, TEETH_MODEL


def demo(_: list[Path], given: FlagValues) -> list[InputError]:
    """Generate an arch, write it as a file and segment it."""
    from tf_meshcnn import jobs
    from tf_meshcnn.app.batch import say

    return say(jobs.demo(Path(given.out)))


def segment(scans: list[Path], given: FlagValues) -> list[InputError]:
    """Cut out, number and outline the teeth of STL, PLY, OBJ, OFF, GLB or VTP scans, or of folders of them."""
    from tf_meshcnn import jobs
    from tf_meshcnn.app.batch import say
    from tf_meshcnn.teeth.corrections import parse_renumbering

    model, renumber = path_or(given.model, TEETH_MODEL), parse_renumbering(given.renumber or [])
    return say(
        jobs.segment_files(scans, Path(given.out), model=model, jaw=given.jaw, units=given.units, renumber=renumber)
    )


def build_dataset(folders: list[Path], given: FlagValues) -> None:
    """Turn a folder of labelled scans into TFRecords."""
    from tf_meshcnn import dataset

    command.say_dataset(dataset.build_dataset(folders[0], Path(given.out), copies=given.copies), given.out)


def train(_: list[Path], given: FlagValues) -> None:
    """Train a network, or resume training; --out then serves as --model."""
    from tf_meshcnn import training

    options = {
        "network": given.network,
        "features": given.features,
        "steps": given.steps,
        "batch_size": given.batch_size or 1,
    }
    init = path_or(given.init, TEETH_MODEL) if given.init else None
    command.say_figures(training.train(Path(given.data), Path(given.out), init=init, **options))


def evaluate(folders: list[Path], given: FlagValues) -> list[InputError]:
    """Score a model on a folder of labelled scans."""
    from tf_meshcnn import jobs

    figures, failures = jobs.evaluate(folders[0], model=path_or(given.model, TEETH_MODEL))
    command.say_figures(figures)
    return failures


def export(_: list[Path], given: FlagValues) -> None:
    """Write a SavedModel for TensorFlow Serving."""
    from tf_meshcnn.export import export as write

    print(write(Path(given.out), model=path_or(given.model, TEETH_MODEL), version=given.version))


SEGMENTING = (
    choice("jaw", "Overrides the jaw that is inferred.", ("upper", "lower")),
    choice("units", "Overrides the units that are inferred.", ("mm", "cm", "m", "in")),
    listed("renumber", "Corrections such as 14:15,15:16; 18:0 makes a tooth gum. Later runs keep them."),
)
NETWORK = (
    choice("network", "The default network, or a column of the paper's Table 1.", NETWORKS, "default"),
    choice("features", "The inputs of one of the paper's networks.", ("curvature", "xyz", "all"), "curvature"),
)
COPIES = number("copies", "Variations of each training scan that has tooth numbers.", 8, least=0)
COMMANDS = (
    Command("demo", "", demo, [OUT]),
    Command("segment", "SCAN...", segment, [OUT, MODEL, *SEGMENTING]),
    Command("build-dataset", "FOLDER", build_dataset, [OUT, COPIES]),
    Command("train", "", train, [*command.TRAINING, *NETWORK]),
    Command("evaluate", "FOLDER", evaluate, [MODEL]),
    Command("export", "", export, command.EXPORTING),
)


def main(arguments: Sequence[str] | None = None) -> int:
    return command.run_program("meshcnn", COMMANDS, arguments)
