"""A model analysis as a table, and as a page that prints."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from tf_meshcnn.app import pages
from tf_meshcnn.app.identity import recipe_of
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.app.store.record import Record
from tf_meshcnn.app.store.writing import Staging
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.analysis import STRANGERS, Analysis, analyse
from tf_meshcnn.teeth.orthodontics.measure import SIDES, Measure
from tf_meshcnn.teeth.orthodontics.tooth_size import BOLTON
from tf_meshcnn.teeth.results import analysis_drawings
from tf_meshcnn.teeth.results.segmented import Segmented

COLUMNS = ("measure", "jaw", "value", "unit", "norm", "note", "outside_norm", "check")
ROMAN = {1: "I", 2: "II", 3: "III"}


def _sought(analysis: Analysis) -> list[Measure]:
    """What these scans should give: no tooth's own angles, and nothing of a jaw or a bite that they do not show."""
    jaws = {fdi.jaw_of(number) for number in analysis.teeth}
    jaws |= {"both"} if len(jaws) > 1 else set()
    return [
        own
        for own in analysis.measures
        if own.jaw in jaws and own.unit != "deg" and own.note != (analysis.no_bite or None)
    ]


def _counts(analysis: Analysis) -> dict[str, int]:
    sought = _sought(analysis)
    return {
        "not measurable": sum(measure.value is None for measure in sought),
        "to check": sum(bool(measure.check) for measure in sought),
    }


def _bite_words(analysis: Analysis) -> list[str]:
    if not analysis.occlusion:
        return [f"no bite ({analysis.no_bite.partition(':')[0]})"]
    classes = {side: ROMAN[int(own)] for side in SIDES if (own := analysis.value(f"molar_class_{side}"))}
    by_side = [f"Class {own} {side}" for side, own in classes.items()]
    is_even = len(classes) == len(SIDES) and len(set(classes.values())) == 1
    overjets = [value for side in SIDES if (value := analysis.value(f"overjet_{side}")) is not None]
    words = ["the bite may not be closed rightly"] if analysis.occlusion.check else []
    words += [f"Class {classes['right']}"] if is_even else by_side
    words += [f"overjet {max(overjets, key=abs):.1f} mm"] if overjets else []
    return words + ([] if (par := analysis.value("par_index")) is None else [f"PAR {par:g}"])


def summary(analysis: Analysis) -> str:
    """One line, such as "Class I, overjet 2.1 mm, PAR 9, Bolton overall 91.0%, upper crowding 2.1 mm, 2 to check"."""
    headlines = [(f"Bolton {part} {{:.1f}}%", analysis.value(f"bolton_{part}_ratio")) for part in BOLTON]
    headlines += [(f"{jaw} crowding {{:.1f}} mm", analysis.value("crowding", jaw)) for jaw in fdi.JAWS]
    parts = [STRANGERS] if analysis.misfits else []
    parts += _bite_words(analysis)
    parts += [words.format(value) for words, value in headlines if value is not None]
    parts += [f"{count} {words}" for words, count in _counts(analysis).items() if count]
    line = ", ".join(parts)
    return line[:1].upper() + line[1:]


def doubts(analysis: Analysis) -> int:
    """How many measures lack a value or need a look. A pair that is not in occlusion counts as one."""
    is_pair = len({fdi.jaw_of(number) for number in analysis.teeth}) > 1
    return sum(_counts(analysis).values()) + (is_pair and not analysis.occlusion)


def _row(measure: Measure) -> dict[str, Any]:
    return {
        "measure": measure.key,
        "jaw": measure.jaw,
        "value": None if measure.value is None else round(measure.value, 2),
        "unit": measure.unit,
        "norm": measure.norm,
        "note": measure.note,
        "outside_norm": measure.outside_norm,
        "check": measure.check,
    }


def _by_name(measures: Iterable[Measure]) -> dict[str, list[Measure]]:
    rows: dict[str, list[Measure]] = {}
    for measure in measures:
        rows.setdefault(measure.name, []).append(measure)
    return rows


def _tables(analysis: Analysis) -> dict[str, dict[str, list[Measure]]]:
    """The page's tables. A row holds the measures of one name: right and left, or upper and lower."""
    tables: dict[str, list[Measure]] = {name: [] for name in ("size", "arch", "spee", "sides", "bite", "par")}
    for measure in (own for own in analysis.measures if own.unit != "deg"):
        of_bite = "sides" if measure.key.endswith(SIDES) else "bite"
        of_jaw = of_bite if measure.jaw == "both" else "arch"
        tables[{"bolton": "size", "curve": "spee", "par": "par"}.get(measure.key.split("_")[0], of_jaw)].append(measure)
    return {name: _by_name(measures) for name, measures in tables.items()}


def _angles(analysis: Analysis, jaw: str) -> list[tuple[int | None, Measure | None, Measure | None]]:
    """For each place from the patient's right: its tooth, and that one's tip and torque."""
    numbers = {fdi.successor(number): number for number in analysis.teeth}
    return [
        (own, analysis.measure(f"tip_{own}", jaw), analysis.measure(f"torque_{own}", jaw))
        if own
        else (None, None, None)
        for own in map(numbers.get, fdi.from_right(jaw).tolist())
    ]


def write_analysis(analysis: Analysis, folder: Path, name: str) -> None:
    """Write `analysis.csv` and `report.html`.

    Args:
        analysis: From `analysis.analyse`.
        folder: An existing folder.
        name: The patient's or the scans', for the report's title.
    """
    write_table(folder / "analysis.csv", COLUMNS, map(_row, analysis.measures))
    arches = {jaw: drawings for jaw in fdi.JAWS if (drawings := analysis_drawings.arch_drawings(analysis, jaw))}
    bite = analysis.occlusion
    page = pages.render(
        "analysis.html",
        title=f"Model analysis: {name}",
        made=date.today().isoformat(),
        analysis=analysis,
        tables=_tables(analysis),
        checks=list(dict.fromkeys(own for measure in analysis.measures for own in measure.cautions.split("; ") if own)),
        doubtful=sorted(number for number, tooth in analysis.teeth.items() if tooth.doubtful),
        angles={jaw: _angles(analysis, jaw) for jaw in arches},
        arches=arches,
        views=analysis_drawings.bite_drawings(analysis, bite) if bite else [],
        maps=analysis_drawings.contact_maps(bite) if bite else [],
        clearances=analysis_drawings.CLEARANCES,
        roman=ROMAN,
    )
    (folder / "report.html").write_bytes(page)


def recipe(sources: Iterable[tuple[Path, Record]]) -> str:
    """Of the analysis of the results in these folders."""
    return recipe_of(sorted((folder.name, record.revision) for folder, record in sources))


def stage(new: Staging, folder: Path, jaws: Sequence[Segmented]) -> None:
    """Analyse some results, as the next revision of `folder`."""
    upper_first = sorted(jaws, key=lambda jaw: jaw.result.jaw == "lower")
    analysis = analyse([jaw.result for jaw in upper_first])
    write_analysis(analysis, new.folder, " and ".join(jaw.folder.name for jaw in upper_first))
    new.sources = [jaw.origin_for(folder) for jaw in upper_first]
    new.recipe = recipe((jaw.folder, jaw.record) for jaw in jaws)
    new.summary = summary(analysis)
    new.doubts = doubts(analysis)
