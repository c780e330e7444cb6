"""`meshcnn review`."""

from pathlib import Path

from absl.flags import FlagValues

from tf_meshcnn.app import options
from tf_meshcnn.app.command import Command


def review(folders: list[Path], given: FlagValues) -> None:
    """Open a result in the browser to correct it, or a worklist of all those in a folder."""
    from tf_meshcnn.app.server import serve
    from tf_meshcnn.editors import open_editor

    serve(folders[0], open_editor, port=given.port, browser=given.browser)


COMMANDS = (Command("review", "RESULT_OR_FOLDER", review, options.REVIEWING),)
