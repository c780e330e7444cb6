"""The subcommands that make, score and export a model."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app import command, options
from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.options import MODEL, OUT, choice, model_or, number
from tf_meshcnn.dies.shipped import DIES_KIND, FINISH_LINE_KIND, FINISH_LINE_MODEL
from tf_meshcnn.shipped import NETWORKS, TEETH_MODEL


def build_dataset(folders: list[Path], given: FlagValues) -> None:
    """Turn a folder of labelled scans, or of dies with their finish lines, into TFRecords."""
    from tf_meshcnn import dataset
    from tf_meshcnn.dies import dataset as die_dataset
    from tf_meshcnn.dies.data.labelled import holds_dies

    build = die_dataset.build_dataset if holds_dies(folders[0]) else dataset.build_dataset
    command.say_dataset(build(folders[0], given.out, copies=given.copies), given.out)


def _train_on_dies(given: FlagValues, strategy: object) -> dict[str, float]:
    from tf_meshcnn.dies import training

    for name in ("network", "features", "batch_size"):
        if given[name].value != given[name].default:
            raise InputError("does not apply to a dataset of dies; leave it out", f"--{name}")
    init = given.init and model_or(given.init, FINISH_LINE_MODEL)
    return training.train(given.data, given.out, steps=given.steps, init=init, strategy=strategy)


def train(_: list[Path], given: FlagValues) -> None:
    """Train a network, or resume training; --out then serves as --model."""
    from tf_meshcnn import training
    from tf_meshcnn.app.stored import kind_of
    from tf_meshcnn.learning import loop

    strategy = loop.default_strategy()
    print(loop.describe_devices(strategy))
    if kind_of(given.data) == DIES_KIND:
        return command.say_figures(_train_on_dies(given, strategy))
    figures = training.train(
        given.data,
        given.out,
        network=given.network,
        features=given.features,
        steps=given.steps,
        batch_size=given.batch_size or 1,
        init=given.init and model_or(given.init, TEETH_MODEL),
        strategy=strategy,
    )
    command.say_figures(figures)


def evaluate(folders: list[Path], given: FlagValues) -> list[InputError]:
    """Score a model on a folder of labelled scans, or of dies with their finish lines."""
    from tf_meshcnn import jobs
    from tf_meshcnn.dies import evaluation
    from tf_meshcnn.dies.data.labelled import holds_dies

    if holds_dies(folders[0]):
        figures, failures = evaluation.evaluate(folders[0], model=model_or(given.model, FINISH_LINE_MODEL))
    else:
        figures, failures = jobs.evaluate(folders[0], model=model_or(given.model, TEETH_MODEL))
    command.say_figures(figures)
    return failures


def export(_: list[Path], given: FlagValues) -> None:
    """Write a SavedModel for TensorFlow Serving. --model=finish-line is the shipped finish-line model."""
    from tf_meshcnn.app.stored import kind_of
    from tf_meshcnn.dies.export import export as export_finish_line
    from tf_meshcnn.export import export as export_teeth

    named = given.model == Path("finish-line") and not kind_of(given.model)
    model = FINISH_LINE_MODEL if named else model_or(given.model, TEETH_MODEL)
    write = export_finish_line if kind_of(model) == FINISH_LINE_KIND else export_teeth
    print(write(given.out, model=model, version=given.version))


NETWORK = (
    choice("network", "The default network, or a column of the paper's Table 1.", NETWORKS, "default"),
    choice("features", "The inputs of one of the paper's networks.", ("curvature", "xyz", "all"), "curvature"),
)
COPIES = number("copies", "Variations of each training die, or scan that has tooth numbers.", 8, least=0)
COMMANDS = (
    Command("build-dataset", "FOLDER", build_dataset, [OUT, COPIES]),
    Command("train", "", train, [*options.TRAINING, *NETWORK]),
    Command("evaluate", "FOLDER", evaluate, [MODEL]),
    Command("export", "", export, options.EXPORTING),
)
