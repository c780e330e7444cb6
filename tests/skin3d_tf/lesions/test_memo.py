import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from skin3d_tf.lesions.memo import FOLDER, Memo


def stored(folder, values):
    memo = Memo()
    memo.each("step", range(len(values)), lambda rows: [values[row] for row in rows])
    memo.write(folder)
    return folder / FOLDER / "step.txt"


@settings(max_examples=30, deadline=None, derandomize=True)
@given(arrays(st.sampled_from(["f8", "f4", "i8", "?"]), array_shapes(min_side=0, max_side=3)), st.text())
def test_arrays_and_text_come_back_as_they_were(tmp_path_factory, array, text):
    folder = tmp_path_factory.mktemp("memo")
    stored(folder, [{"array": array, "rest": [text, np.float32(0.5), np.True_, np.inf, None]}])
    kept = Memo(folder).get("step", 0, pytest.fail)
    np.testing.assert_array_equal(kept["array"], array, strict=True)
    assert kept["rest"] == [text, 0.5, True, np.inf, None]


def test_a_file_that_is_cut_anywhere_costs_only_the_values_that_it_lost(tmp_path):
    path = stored(tmp_path, ["whole", {"array": np.arange(3)}])
    content = path.read_bytes()
    for end in range(content.index(b"\n"), len(content) - 1):
        path.write_bytes(content[:end])
        assert Memo(tmp_path).each("step", [0, 1], lambda rows: [f"again {rows}"]) == ["whole", "again [1]"]


def test_only_what_a_run_used_is_handed_on(tmp_path):
    stored(tmp_path, ["one", "two"])
    memo = Memo(tmp_path)
    assert memo.get("step", 1, pytest.fail) == "two"
    (tmp_path / "next").mkdir()
    memo.write(tmp_path / "next")
    assert Memo(tmp_path / "next").each("step", [0, 1], lambda _: ["again"]) == ["again", "two"]
