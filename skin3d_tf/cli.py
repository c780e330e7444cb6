"""The `skin3d` command. Imports wait until a subcommand runs, so that --help is instant."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl.flags import FlagValues

from skin3d_tf.config import DEFAULT, PAPER, Config
from skin3d_tf.shipped import DETECTOR_MODEL
from tf_meshcnn.app import command, options
from tf_meshcnn.app.command import Command
from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.options import MODEL, OUT, as_path, choice, each, listed, model_or, number, parsed, path, switch
from tf_meshcnn.app.running.heap import reuse_freed_memory

if TYPE_CHECKING:
    from skin3d_tf.visit import Source


def _config(given: FlagValues) -> Config:
    usual = PAPER if given.config == "paper" else DEFAULT
    return replace(
        usual,
        model=model_or(given.model, DETECTOR_MODEL),
        threshold=given.threshold or usual.threshold,
        exhaustive=given.exhaustive or usual.exhaustive,
    )


def _one_each(given: FlagValues, name: str, count: int) -> list[Any]:
    entries = given[name].value or [None] * count
    if len(entries) != count:
        raise InputError(
            f"has {len(entries)} entries for {count} inputs; leave an entry empty to skip one", f"--{name}"
        )
    return entries


def _sources(paths: list[Path], given: FlagValues) -> list["Source"]:
    from skin3d_tf.skin.scans import parse_units
    from skin3d_tf.visit import Source

    if given.units:
        parse_units(given.units)
    tables = _one_each(given, "lesions", len(paths))
    textures = _one_each(given, "texture", len(paths))
    one_for_all = len(given.mm_per_pixel or []) == 1
    scales = given.mm_per_pixel * len(paths) if one_for_all else _one_each(given, "mm_per_pixel", len(paths))
    return [
        Source(scan, table, texture, given.units, given.flip_v, scale)
        for scan, table, texture, scale in zip(paths, tables, textures, scales)
    ]


def _scale(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise ValueError("a scale is a number above zero, with a decimal point")
    return value


def demo(_: list[Path], given: FlagValues) -> None:
    """Generate two visits, write them as files and track them."""
    from skin3d_tf import jobs
    from skin3d_tf.results.ranking import tally

    print(f"{tally(jobs.demo(given.out))} -> {given.out / 'report.html'}")


def detect(paths: list[Path], given: FlagValues) -> list[InputError]:
    """Find and measure lesions on textured scans, in photographs, or in folders of them."""
    from skin3d_tf import jobs
    from skin3d_tf.skin.inputs import find_inputs
    from tf_meshcnn.app.batch import say

    reuse_freed_memory()
    files, failures = find_inputs(paths)
    return say(jobs.detect_files(_sources(files, given), given.out, _config(given)) + failures)


def _track_study(given: FlagValues) -> list[InputError]:
    from skin3d_tf import jobs
    from tf_meshcnn.app.study import say_study

    for name in ("dates", "pins", "previous", "patient", "lesions", "texture"):
        if given[name].value:
            raise InputError("is for one patient; leave it out of a study, whose table says what it can", f"--{name}")
    (usual,) = _sources([given.study], given)
    outcomes = jobs.track_study(given.study, given.out, _config(given), usual=usual, same_person=given.same_person)
    return say_study(outcomes, given.out)


def track(paths: list[Path], given: FlagValues) -> list[InputError]:
    """Follow each lesion through one person's visits, oldest first: scans, photographs or folders of them."""
    from skin3d_tf import jobs
    from tf_meshcnn.app.reading.dates import parse_dates
    from tf_meshcnn.app.store.record import Record

    reuse_freed_memory()
    if given.study:
        return _track_study(given)
    if given.cluster:
        raise InputError("shares out the patients of a study; give --study too, or leave it out", "--cluster")
    with about("--dates"):
        dates = parse_dates(given.dates) if given.dates else None
    jobs.track_files(
        _sources(paths, given),
        given.out,
        _config(given),
        dates=dates,
        pins=given.pins,
        previous=given.previous,
        same_person=given.same_person,
        patient=given.patient or "",
    )
    print(f"{(Record.read(given.out) or Record(None)).summary} -> {given.out / 'report.html'}")
    return []


def review(folders: list[Path], given: FlagValues) -> None:
    """Open a result in the browser, to look at it and correct it."""
    from skin3d_tf.results.editor import SkinEditor
    from tf_meshcnn.app.server import serve

    serve(folders[0], SkinEditor, port=given.port, browser=given.browser)


def synthesize(_: list[Path], given: FlagValues) -> None:
    """Generate one person's scans with their true lesions."""
    from skin3d_tf.synthesis.stamps import read_photographs
    from skin3d_tf.synthesis.visits import write_visits
    from tf_meshcnn.app.store.writing import staging

    photos = read_photographs(given.photographs, given.split) if given.photographs else None
    with staging(given.out, "generated scans") as new:
        write_visits(new.folder, visits=given.visits, lesions=given.lesions, seed=given.seed, photos=photos)
    print(f"{given.visits} synthetic visits -> {given.out}")


def build_dataset(folders: list[Path], given: FlagValues) -> None:
    """Turn images with VIA CSV or COCO JSON, 3DBodyTex, or close-ups with masks into TFRecords."""
    from skin3d_tf.detection import dataset

    settings = {
        name: given[name].value for name in ("annotations", "backgrounds", "mine", "count", "seed", "mm_per_pixel")
    }
    command.say_dataset(dataset.build_dataset(folders[0], given.out, also=given.also or (), **settings), given.out)


def train(_: list[Path], given: FlagValues) -> None:
    """Train the detector, or resume training; --out then serves as --model."""
    from skin3d_tf.detection import training
    from tf_meshcnn.learning import loop

    strategy = loop.default_strategy()
    print(loop.describe_devices(strategy))
    settings = {name: given[name].value for name in ("config", "steps", "crop_px", "batch_size")}
    init = given.init and model_or(given.init, DETECTOR_MODEL)
    command.say_figures(training.train(given.data, given.out, init=init, strategy=strategy, **settings))


def evaluate(folders: list[Path], given: FlagValues) -> list[InputError]:
    """Score the detector on a folder that build-dataset would take."""
    from skin3d_tf.detection import evaluation

    settings = {name: given[name].value for name in ("split", "count", "annotations", "mm_per_pixel")}
    figures, failures = evaluation.evaluate(folders[0], _config(given), also=given.also or (), **settings)
    command.say_figures(figures)
    return failures


def export(_: list[Path], given: FlagValues) -> None:
    """Write the detector as a SavedModel for TensorFlow Serving."""
    from skin3d_tf.detection.export import export as write

    print(write(given.out, model=model_or(given.model, DETECTOR_MODEL), version=given.version))


CONFIG = choice("config", "The settings that measure best, or the paper's.", ("default", "paper"), "default")
DETECTOR = (
    MODEL,
    CONFIG,
    options.real("threshold", "The least score of a lesion.", 1),
    switch(
        "exhaustive",
        "Search all the skin, and not only the places that the screen marks. It takes about ten times as long.",
    ),
)
SCANS = (
    parsed("lesions", "For each input, its lesions as a table, VIA or COCO, instead of detecting.", each(as_path)),
    parsed("texture", "For each scan, its texture image, where the file does not name or hold it.", each(as_path)),
    options.text("units", "mm, cm, m, in, or the millimetres in one unit. A whole body's are inferred."),
    switch("flip_v", "Whether the texture is upside down. For --texture this is inferred from the seams.", None),
)
SCALES = parsed("mm_per_pixel", "The photographs' scale, such as 0.1, or one entry for each input.", each(_scale))
SERIES = (
    listed("dates", "The visits' dates, such as 2025-03-31, in place of those in EXIF or folders' names."),
    path("pins", "A table of matches that you have decided: scan,id,earlier_id. Later runs keep them."),
    path("previous", "An earlier result whose work and corrections to take over. By default, --out."),
    options.text("patient", "The name for the printout, where the result has none yet."),
    switch("same_person", "List the visits together even if they share no skin that can be recognised."),
)
SEED = number("seed", "Chooses what is generated.", 0, 0)
SPLIT = choice("split", "The part of the data to use.", ("train", "val", "test"), "test")
ANNOTATED = (
    path("annotations", "Skin3D's annotations, where FOLDER is 3DBodyTex."),
    options.real("mm_per_pixel", "The scale of annotated images."),
    parsed("also", "More folders of close-ups or crops to composite.", each(as_path)),
)
GENERATING = (
    number("visits", "How many visits.", 2),
    number("lesions", "How many lesions at each visit.", 60, 0),
    path("photographs", "Close-ups with masks, to use in place of drawn lesions."),
)
COMPOSITING = (
    number("count", "Training images to composite from close-ups.", 4000),
    path("backgrounds", "Pictures without lesions, to use as clutter."),
    path("mine", "A model, whose false alarms choose which composites to keep."),
)
CROP = number("crop_px", "The side of a training crop.", None, 64)
SCORING = (*ANNOTATED, SPLIT, number("count", "Images to composite.", 500))
COMMANDS = (
    Command("demo", "", demo, [OUT]),
    Command("detect", "SCAN_OR_IMAGE...", detect, [OUT, *DETECTOR, *SCANS, SCALES, options.CLUSTER]),
    Command(
        "track", "EARLIER LATER...", track, [OUT, *DETECTOR, *SCANS, SCALES, *SERIES, options.STUDY, options.CLUSTER]
    ),
    Command("review", "RESULT_OR_FOLDER", review, options.REVIEWING),
    Command("synthesize", "", synthesize, [OUT, *GENERATING, SPLIT, SEED]),
    Command("build-dataset", "FOLDER", build_dataset, [OUT, *ANNOTATED, *COMPOSITING, SEED]),
    Command("train", "", train, [*options.TRAINING, CONFIG, CROP]),
    Command("evaluate", "FOLDER", evaluate, [*DETECTOR, *SCORING]),
    Command("export", "", export, options.EXPORTING),
)


def main(arguments: Sequence[str] | None = None) -> int:
    return command.run_program("skin3d", COMMANDS, arguments)
