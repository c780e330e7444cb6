"""`meshcnn demo` as a function."""

from pathlib import Path

from tf_meshcnn.app.batch import Outcome
from tf_meshcnn.app.store.writing import staging
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth.data.generate import generate_arch
from tf_meshcnn.teeth.jobs.segment import segment_files


def demo(out: Path) -> list[Outcome]:
    """Generate an arch, write it to `out/input/`, and segment it into `out`. Returns what `segment_files` does."""
    with staging(out / "input", "generated scans") as new:
        write_scan(new.folder / "generated_arch.stl", Scan(generate_arch()[0]))
    return segment_files([out / "input" / "generated_arch.stl"], out)
