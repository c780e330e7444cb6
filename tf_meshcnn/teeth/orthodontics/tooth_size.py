"""Bolton's ratios."""

from dataclasses import replace

from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.orthodontics.dentition import QUADRANTS, Dentition, attempt, sides_of, up_to
from tf_meshcnn.teeth.orthodontics.measure import Measure, joined

# The last tooth of the sum; the mean and standard deviation of Bolton's sample, in per cent.
BOLTON = {"anterior": (fdi.CANINE, 77.2, 1.65), "overall": (fdi.FIRST_MOLAR, 91.3, 1.91)}
EXTRACTED_RATIO = (87.0, 89.0)  # Bolton's range for the overall ratio without four premolars
SIGNIFICANT_EXCESS_MM = 2.0  # as Othman and Harradine recommend


def _extracted_premolars(mouth: Dentition) -> list[int]:
    """The four empty places, if each quadrant lacks just one premolar."""
    empty = [[own + digit for digit in (4, 5) if own + digit not in mouth.at] for own in QUADRANTS.values()]
    is_mixed = any(map(mouth.is_mixed, fdi.JAWS))
    return [own[0] for own in empty] if not is_mixed and all(len(own) == 1 for own in empty) else []


def _ratio(blank: Measure, mouth: Dentition, last_digit: int) -> Measure:
    extracted = _extracted_premolars(mouth) if last_digit > fdi.CANINE else []
    wanted = [place for jaw in fdi.JAWS for place in up_to(jaw, last_digit) if place not in extracted]
    teeth, check = mouth.widths(wanted)
    rows = {jaw: [tooth for tooth in teeth if fdi.jaw_of(tooth.number) == jaw] for jaw in fdi.JAWS}
    sums = {jaw: sum(tooth.mesiodistal_mm for tooth in row) for jaw, row in rows.items()}
    compared = f"lower {sums['lower']:.1f} mm over upper {sums['upper']:.1f} mm"
    return replace(
        blank.within(*EXTRACTED_RATIO) if extracted else blank,
        value=100 * sums["lower"] / sums["upper"],
        note=joined([compared, "without four premolars" if extracted else ""]),
        lines={jaw: [sides_of(tooth) for tooth in row] for jaw, row in rows.items()},
        sums_mm=sums,
    ).resting_on(teeth, check)


def _excess(blank: Measure, ratio: Measure) -> Measure:
    """The jaw whose teeth are too small for the norm is taken as right."""
    if ratio.value is None or ratio.usual is None:
        return replace(blank, note=ratio.note)
    share = sum(ratio.usual) / 200
    upper, lower = (ratio.sums_mm[jaw] for jaw in fdi.JAWS)
    excesses = {"upper": upper - lower / share, "lower": lower - upper * share}
    larger = max(excesses, key=excesses.__getitem__)
    return replace(blank, value=excesses[larger], note=f"in the {larger} teeth").made_from(ratio)


def bolton(mouth: Dentition) -> list[Measure]:
    """The anterior and the overall ratio, each with its excess."""
    measures = []
    for part, (last_digit, mean, deviation) in BOLTON.items():
        usual = mean - deviation, mean + deviation
        blank = Measure(f"bolton_{part}_ratio", "both", f"Bolton's {part} ratio", "%", f"{mean} ± {deviation}", usual)
        ratio = attempt(blank, _ratio, mouth, last_digit)
        excess = Measure(f"bolton_{part}_excess", "both", f"Bolton's {part} excess").within(0, SIGNIFICANT_EXCESS_MM)
        measures += [ratio, _excess(excess, ratio)]
    return measures
