"""The model analysis of a pair of arches. docs/measurements.md gives the sources of each definition."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics import inclination, kinship, space, tooth_size
from tf_meshcnn.teeth.orthodontics.bite import RECIPES, Bite
from tf_meshcnn.teeth.orthodontics.dentition import Dentition, attempt
from tf_meshcnn.teeth.orthodontics.measure import Measure, Unmeasurable
from tf_meshcnn.teeth.orthodontics.occlusion import Occlusion, occlusion_of
from tf_meshcnn.teeth.orthodontics.par import par_index
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.tooth import Tooth

STRANGERS = "the jaws may not be one person's"


@dataclass(frozen=True, eq=False)
class Analysis:
    """One patient's measures.

    Attributes:
        measures: Those of tooth size, of each arch, of the bite and of the PAR index, and then each tooth's angles.
        teeth: By FDI number, and `light_crowns` their surfaces with few vertices.
        occlusion: None if the scans do not show the bite, and `no_bite` then says why.
        misfits: The signs that the jaws are not one person's.
    """

    measures: tuple[Measure, ...]
    teeth: Mapping[int, Tooth]
    light_crowns: Mapping[int, Mesh] = field(default_factory=dict)
    occlusion: Occlusion | None = None
    no_bite: str = ""
    misfits: tuple[str, ...] = ()

    def measure(self, key: str, jaw: str = "both") -> Measure:
        """Raises `KeyError` if there is no such measure."""
        return {(measure.key, measure.jaw): measure for measure in self.measures}[key, jaw]

    def value(self, key: str, jaw: str = "both") -> float | None:
        """Such as `value("crowding", "lower")`. Raises `KeyError` if there is no such measure."""
        return self.measure(key, jaw).value


def _bite_measures(mouth: Dentition, bite: Bite | str) -> list[Measure]:
    """With the PAR index. `bite` may be the reason why there is none."""
    if isinstance(bite, str):
        measures = [replace(blank, note=bite) for blank, _, _ in RECIPES]
    else:
        measures = [attempt(blank, fill, bite, *arguments) for blank, fill, arguments in RECIPES]
    return measures + par_index(mouth, bite, {measure.key: measure for measure in measures})


def _to_check(measures: list[Measure], check: str) -> list[Measure]:
    """With one more thing to check on each value that needs both jaws."""
    return [own.resting_on([], check) if own.jaw == "both" and own.value is not None else own for own in measures]


def analyse_teeth(teeth: Iterable[Tooth]) -> Analysis:
    """As `analyse`, from one patient's teeth."""
    mouth = Dentition(teeth)
    try:
        occlusion, no_bite = occlusion_of(mouth), ""
    except Unmeasurable as reason:
        occlusion, no_bite = None, str(reason)
    of_bite = _bite_measures(mouth, Bite(mouth, occlusion) if occlusion else no_bite)
    misfits = tuple(kinship.misfits(mouth))
    measures = [
        *tooth_size.bolton(mouth),
        *(measure for jaw in fdi.JAWS for measure in space.arch_measures(mouth, jaw)),
        *inclination.spee_measures(mouth),
        *_to_check(of_bite, occlusion.check if occlusion else ""),
        *inclination.crown_angles(mouth),
    ]
    numbered = {tooth.number: tooth for tooth in mouth.at.values()}
    checked = tuple(_to_check(measures, STRANGERS if misfits else ""))
    return Analysis(checked, numbered, mouth.light_crowns, occlusion, no_bite, misfits)


def teeth_of(results: Iterable[Segmentation]) -> list[Tooth]:
    """Those of one patient. It takes and raises what `analyse` does."""
    teeth: list[Tooth] = []
    jaws: list[str] = []
    for result in results:
        if not result.jaw:
            raise InputError("this model does not number teeth, which the analysis needs; leave out --model")
        if twice := set(jaws) & set(fdi.jaws_in(result.jaw)):
            raise InputError(
                f"two scans show the {min(twice)} jaw; give one of each, or correct one with `meshcnn segment --jaw`"
            )
        jaws += fdi.jaws_in(result.jaw)
        teeth += result.teeth
    return teeth


def analyse(results: Iterable[Segmentation]) -> Analysis:
    """The model analysis of one patient.

    Args:
        results: Two jaws in either order, one scan of both, or one jaw alone. The bite needs the jaws in occlusion.

    Returns:
        Every measure. One that cannot be taken has a reason and no value, and one that rests on a doubtful tooth says
        so in its `check`.

    Raises:
        InputError: A jaw is there twice, or a result has no numbered teeth.
    """
    return analyse_teeth(teeth_of(results))
