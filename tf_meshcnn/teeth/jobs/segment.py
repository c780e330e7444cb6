"""`meshcnn segment` as a function on files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tf_meshcnn.app.batch import Outcome, attempt_all, conclude, gather
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.identity import model_identity, recipe_of
from tf_meshcnn.app.store import names
from tf_meshcnn.app.store.places import folders_for
from tf_meshcnn.app.store.record import ScanFile
from tf_meshcnn.app.store.writing import Staging, current, rewrite
from tf_meshcnn.mesh.files import READERS, UNREADABLE, is_scan, read_scan
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.shipped import TEETH_MODEL
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.correcting import corrections
from tf_meshcnn.teeth.correcting.stored import Corrections
from tf_meshcnn.teeth.file_names import patient_of
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.derived import MAKERS
from tf_meshcnn.teeth.results.segmented import Segmented
from tf_meshcnn.teeth.results.writers import write_result
from tf_meshcnn.teeth.segment import segment


def gather_scans(scans: Iterable[Path]) -> tuple[list[Path], list[Outcome]]:
    """The mesh files that some files and folders stand for, and a failure for each folder that has none."""
    return gather(scans, [*READERS, *UNREADABLE], is_scan)


@dataclass
class Segmenter:
    """A batch's job: write a scan's result, with the corrections that its folder holds and those given here.

    Attributes:
        model: A teeth model's folder.
        inputs: Files that must not be replaced.
        jaw: As for `segment_files`, and so are `units` and `renumber`.
        shares_renumber: `renumber` is for a pair of scans, of which each takes the numbers of its own jaw.
        kept: If this is given, it gets each result that is worked out in this process, by its folder.
    """

    model: Path
    inputs: Sequence[Path] = ()
    jaw: str | None = None
    units: str | None = None
    renumber: Mapping[int, int] = field(default_factory=dict)
    kept: dict[Path, Segmented] | None = None
    shares_renumber: bool = False

    def __post_init__(self) -> None:
        self._predictor = Predictor(self.model)
        self._model_identity = model_identity(self.model)

    def _changes_for(self, result: Segmentation) -> Mapping[int, int]:
        if not self.shares_renumber:
            return self.renumber
        return {old: new for old, new in self.renumber.items() if fdi.jaw_of(old or new) in result.frames}

    def __call__(self, path: Path, folder: Path) -> str:
        """Returns a line about the result. One that is current is left as it is."""
        scans = [ScanFile.of(path)]
        recipe = recipe_of(self._model_identity, folder.name, patient_of(path))
        if not (self.jaw or self.units or self.renumber) and (record := current(folder, names.TEETH, scans, recipe)):
            return record.summary
        scan = read_scan(path)

        def work(new: Staging) -> Segmentation:
            known = Corrections.read(folder, scans[0].digest)
            known = replace(known.in_jaw(self.jaw) if self.jaw else known, units=self.units or known.units)
            result = segment(scan.mesh, self._predictor, jaw=known.jaw, units=known.units, name=path.name)
            result, known = corrections.apply(result, known, self._changes_for(result))
            write_result(result, new.folder, folder.name, scan.space, patient_of(path))
            known.write(new.folder, scans[0].digest)
            new.settings = {"model": self._model_identity, "jaw": known.jaw, "units": known.units}
            new.recipe, new.summary, new.doubts = recipe, report.summary(result), report.doubts(result)
            return result

        result, record = rewrite(folder, names.TEETH, work, scans, self.inputs)
        if self.kept is not None:
            self.kept[folder] = Segmented(folder, record, result)
        return record.summary


def segment_files(
    scans: Iterable[Path],
    out: Path,
    *,
    model: Path = TEETH_MODEL,
    jaw: str | None = None,
    units: str | None = None,
    renumber: Mapping[int, int] | None = None,
) -> list[Outcome]:
    """Segment scans. One that fails does not stop the others.

    Args:
        scans: Files, and folders of them.
        out: Each result goes in `out/<stem>/`.
        model: A teeth model's folder.
        jaw: "upper" or "lower", to override what is inferred. Later runs keep it, as they do the next two.
        units: "mm", "cm", "m" or "in", to override what is inferred.
        renumber: From the numbers shown to the right ones, for one scan. 0 stands for gum.

    Returns:
        What became of each scan.

    Raises:
        InputError: `model` is not a teeth model, or `renumber` is given for several scans.
    """
    files, failures = gather_scans(scans)
    segmenter = Segmenter(Path(model), files, jaw, units, renumber or {})
    if renumber and len(files) != 1:
        raise InputError("applies to one scan at a time", "--renumber")
    outcomes = attempt_all(segmenter, files, folders_for(files, Path(out), names.TEETH))
    return conclude(Path(out), outcomes + failures, MAKERS)
