"""What the experiments share: two flags, error handling and the results table."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from absl import app, flags, logging

from tf_meshcnn.app.errors import InputError, about
from tf_meshcnn.app.reading.tables import write_table

DATA = flags.DEFINE_string("data", "", "The data's folder; docs/papers.md says what it holds.")
OUT = flags.DEFINE_string("out", "", "Where results.csv and the figures go.")


def publish(rows: list[dict[str, Any]], name: str = "results.csv") -> None:
    """Write a table, and print it as Markdown."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_table(Path(OUT.value) / name, columns, rows)
    cells = [
        [f"{v:.3f}" if isinstance(v := row.get(name), float) else "" if v is None else str(v) for name in columns]
        for row in rows
    ]
    for line in (columns, ["---"] * len(columns), *cells):
        print(f"| {' | '.join(line)} |")


def run(main: Callable[[], None], *, needs_data: bool = True) -> None:
    def guarded(_: list[str]) -> None:
        logging.set_verbosity(logging.ERROR)
        try:
            if not OUT.value or (needs_data and not DATA.value):
                raise InputError("--out and --data are needed" if needs_data else "--out is needed")
            with about(OUT.value):
                Path(OUT.value).mkdir(parents=True, exist_ok=True)
                main()
        except InputError as error:
            sys.exit(str(error))

    app.run(guarded)
