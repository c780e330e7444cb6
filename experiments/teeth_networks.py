"""The mesh CNN paper's Table 2 and Figures 3 and 4, with the shipped model beside its eight classifiers."""

from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from experiments.program import DATA, OUT, publish, run
from tf_meshcnn.shipped import TEETH_MODEL

STEPS = flags.DEFINE_integer("steps", 11_500, "Training steps of each classifier.", lower_bound=1)
MAX_VERTICES = flags.DEFINE_integer("max_vertices", 5900, "The size of each simplified mesh.", 500, 5999)

# network, features, and the paper's validation accuracy on its own data
TABLE_2 = (
    ("Baseline", "curvature", 0.766),
    ("A", "curvature", 0.863),
    ("B", "curvature", 0.870),
    ("C", "curvature", 0.857),
    ("E", "curvature", 0.874),
    ("D", "curvature", 0.877),
    ("D", "xyz", 0.807),
    ("D", "all", 0.866),
)
MEASURES = ("accuracy", "precision", "recall")


def learning_curves(histories: list[list[dict[str, float]]], path: Path) -> None:
    figure = Figure((13, 4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 3), MEASURES):
        for number, (rows, (network, features, _)) in enumerate(zip(histories, TABLE_2), 1):
            values = [row[f"band_{measure}"] for row in rows]
            axes.plot(
                [row["step"] for row in rows], values, ["-", "--"][number > 4], label=f"{number}: {network}, {features}"
            )
        axes.set(xlabel="step", title=f"Validation {measure}")
    axes.legend(fontsize=8)
    figure.savefig(path, dpi=90)


def predictions(arch: dict[str, np.ndarray], bands: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure((15, 6), layout="constrained")
    corners = arch["vertices"][arch["faces"]]
    order = np.argsort(corners[..., 2].mean(1))
    light = 0.55 + 0.45 * np.abs(arch["normals"][arch["faces"], 2].mean(1))
    for axes, (title, band) in zip(figure.subplots(2, 5).flat, bands.items()):
        colours = light[:, None] * (1 - band[arch["faces"]].mean(1)[:, None] * np.array([0.1, 1, 1]))
        axes.add_collection(PolyCollection(list(corners[order, :, :2]), facecolors=colours[order], antialiased=False))
        axes.autoscale()
        axes.set(title=title, aspect=1)
        axes.axis("off")
    figure.savefig(path, dpi=90)


def main() -> None:
    from tf_meshcnn import dataset, training
    from tf_meshcnn.learning.loop import read_history
    from tf_meshcnn.nets.networks import load_network
    from tf_meshcnn.teeth.data import pipeline

    out = Path(OUT.value)
    data = out / f"dataset-{MAX_VERTICES.value}"
    folders = [out / f"classifier{k + 1}" for k in range(len(TABLE_2))]
    if not data.exists():
        dataset.build_dataset(Path(DATA.value), data, copies=0, max_vertices=MAX_VERTICES.value)
    for folder, (network, features, _) in zip(folders, TABLE_2):
        training.train(data, folder, network=network, features=features, steps=STEPS.value)

    rows: list[dict[str, Any]] = []
    bands: dict[str, np.ndarray] = {}
    for number, (folder, published) in enumerate(zip([*folders, TEETH_MODEL], [*(row[2] for row in TABLE_2), None]), 1):
        model, manifest = load_network(folder)
        name = str(number) if published else "shipped"
        row = {
            "classifier": name,
            "network": manifest["network"],
            "features": manifest["features"] if published else "all",
        }
        for split in ("val", "test"):
            graphs = pipeline.graphs(pipeline.examples(data, split), model.ring_numbers)
            figures = training.score(training.predictor(model, graphs), graphs)
            row |= {f"{split}_{measure}": figures[f"band_{measure}"] for measure in MEASURES}
        rows.append(row | {"paper_val_accuracy": published})
        arch = next(iter(graphs))
        bands |= {
            "Labels": arch["margin"].numpy(),
            f"{name}: {row['network']}, {row['features']}": model(arch)["margin"].numpy() > 0,
        }
    learning_curves([read_history(folder) for folder in folders], out / "learning_curves.png")
    predictions({name: value.numpy() for name, value in arch.items()}, bands, out / "predictions.png")
    publish(rows)


if __name__ == "__main__":
    run(main)
