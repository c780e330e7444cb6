"""What a scan's file name says of its jaw and its patient."""

import re
from pathlib import Path

from tf_meshcnn.learning.labelled import RESULT_STEM

JAW_WORDS = {"upper": "upper|maxill(?:ary|ar|a)", "lower": "lower|mandib(?:ular|ula|le)"}
JAW_LETTERS = {"upper": "u", "lower": "l"}  # only at the end of a name, as in P12_U


def jaw_in_name(name: str) -> str | None:
    """The jaw that a name without its suffix speaks of: "upper", "lower", or None for neither or both."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for pattern, spellings in ((r"(?<![a-z])({})(?:jaw|arch|scan)*(?![a-z])", JAW_WORDS), (r"[-_ \d]{}$", JAW_LETTERS)):
        if jaws := [jaw for jaw, spelling in spellings.items() if re.search(pattern.format(spelling), words)]:
            return jaws[0] if len(jaws) == 1 else None
    return None


def without_jaw(name: str) -> str:
    words = "|".join(JAW_WORDS.values())
    letters = "|".join(JAW_LETTERS.values())
    pattern = rf"(?i)[-_ .]*({words})([-_ ]*(jaw|arch|scan))*|(?<=[-_ \d])({letters})$"
    return re.sub(pattern, "", name).strip("-_ .")


def patient_of(path: Path) -> str:
    """What one patient's two jaws share: the file's name without the jaw, or its folder's if nothing else is left."""
    names = [] if path.stem == RESULT_STEM else [path.stem]
    names += [folder.name for folder in path.absolute().parents]
    return next(filter(None, map(without_jaw, names)), path.stem)
