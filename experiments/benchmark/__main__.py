"""python -m experiments.benchmark --out=DIR [--data=DATA] [--only=GROUP,...]"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from absl import flags

from experiments.benchmark import parts, skin, teeth
from experiments.benchmark.timing import Row, against_import, installed, timed
from experiments.program import publish, run


def helping(_: Path) -> Iterator[Row]:
    for program in ("meshcnn", "skin3d"):
        yield against_import(f"{program} --help", timed(installed(program), "--help"), 0.2)


GROUPS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "segmenting": teeth.segmenting,
    "two-scans": teeth.two_scans,
    "studies": teeth.studies,
    "finish-lines": teeth.finish_lines,
    "photographs": skin.photographs,
    "mole-maps": skin.mole_maps,
    "tracking": skin.tracking,
    "atlases": skin.atlases,
    "teeth-learning": teeth.learning,
    "skin-learning": skin.learning,
    "help": helping,
    "training": parts.training,
    "detection": parts.detection,
    "matching": parts.matching,
}
ONLY = flags.DEFINE_list("only", list(GROUPS), "The groups of rows to run.")
flags.register_validator("only", lambda names: set(names) <= GROUPS.keys(), f"choose among {', '.join(GROUPS)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        publish([row.columns() for name in ONLY.value for row in GROUPS[name](Path(work))])


if __name__ == "__main__":
    run(main, needs_data=False)
