"""Find the meshes to train or score on."""

from pathlib import Path

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.inputs import corrected_results, find_files
from tf_meshcnn.app.store.record import is_result
from tf_meshcnn.mesh.files import READERS, is_scan

RESULT_STEM = "labelled"  # of the mesh in a result, whose folder has the scan's name


def find_labelled(folder: Path) -> list[Path]:
    """The scans to train or score on under a folder, with the labelled mesh of each result that a person has corrected.

    A result that is named itself counts even if nothing in it was corrected. Raises `InputError` if there is no scan.
    """
    results = [folder] if is_result(folder) else corrected_results(folder)
    in_results = [path for result in results if (path := result / f"{RESULT_STEM}.ply").is_file()]
    if in_results and is_result(folder):
        return in_results
    try:
        return find_files([folder], READERS, is_scan) + in_results
    except InputError:
        if not in_results:
            raise
        return in_results
