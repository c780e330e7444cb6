import os
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tf_meshcnn.app.inputs import find_files
from tf_meshcnn.app.store.places import result_names, results_in
from tf_meshcnn.app.store.writing import staging


@given(
    st.lists(
        st.tuples(*[st.sampled_from(["a", "A", "a_a", "b", "a_ply"])] * 3, st.sampled_from([".ply", ".stl"])),
        max_size=8,
    )
)
def test_result_names_never_collide(parts):
    names = result_names([Path("/", a, b, stem + suffix) for a, b, stem, suffix in parts], ["b"])
    assert len({"b", *map(str.casefold, names)}) == len(parts) + 1


def test_namesakes_add_their_parents_name():
    assert result_names([Path(p) for p in ("/x/jaw.stl", "/y/jaw.stl", "/y/top.stl", "/y/top.ply")]) == [
        "x_jaw",
        "y_jaw",
        "top_stl",
        "top_ply",
    ]


def test_a_folder_that_cannot_be_read_is_passed_over(tmp_path, monkeypatch):
    for name in ("lost+found", "private", "readable"):
        with staging(tmp_path / name, "teeth") as new:
            (new.folder / "report.html").touch()
    read_bytes, scandir = Path.read_bytes, os.scandir

    def denied(action):
        def attempt(path):
            if {"lost+found", "private"} & set(Path(path).parts):
                raise PermissionError(13, "Permission denied")
            return action(path)

        return attempt

    monkeypatch.setattr(Path, "read_bytes", denied(read_bytes))
    monkeypatch.setattr(os, "scandir", denied(scandir))
    assert list(results_in(tmp_path)) == [tmp_path / "readable"]


def test_a_users_scan_inside_a_result_is_an_input_and_the_results_own_are_not(tmp_path):
    for edit in ("", "edited"):
        with staging(tmp_path / "patient", "teeth") as new:
            (new.folder / "report.html").touch()
            (new.folder / "gum.stl").write_text("ours")
        (tmp_path / "patient/gum.stl").write_text(edit)
    (tmp_path / "patient/upper.stl").touch()
    assert find_files([tmp_path], [".stl"]) == [tmp_path / "patient/upper.stl"]
