"""Shapes with known answers, and ways to run the product."""

import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import trimesh

from skin3d_tf.body.model import body_model
from skin3d_tf.body.places import Places
from skin3d_tf.synthesis.visits import standing_pose
from tf_meshcnn.mesh.core import Mesh, grid_faces

SKIN = (214, 168, 140)


def sphere(radius=1.0, subdivisions=3):
    ball = trimesh.creation.icosphere(subdivisions, radius)
    return Mesh(np.array(ball.vertices), np.array(ball.faces))


def plane(side=10, size=1.0):
    x, y = np.meshgrid(*[np.linspace(0, size, side)] * 2)
    return Mesh(np.c_[x.ravel(), y.ravel(), np.zeros(side**2)], grid_faces(side, side))


def skin_image(side, spots, colour=(120, 76, 58), skin=SKIN):
    """Discs (x, y, diameter) in pixels, on slightly noisy skin."""
    image = np.full((side, side, 3), skin, np.uint8)
    for x, y, diameter in spots:
        cv2.circle(image, (round(16 * x - 8), round(16 * y - 8)), round(8 * diameter - 8), colour, -1, cv2.LINE_AA, 4)
    grain = np.random.default_rng(0).standard_normal((side, side, 1), np.float32)
    return (cv2.GaussianBlur(image, (0, 0), 0.7) + 1.5 * grain).clip(0, 255).astype(np.uint8)


def body(seed, **changes):
    """One synthetic person as the template, in a pose that depends on the seed."""
    model = body_model()
    pose = standing_pose(np.random.default_rng(seed), np.random.default_rng(0).normal(0, 0.7, 24))
    return model.template.moved(model.posed(model.skin, replace(pose, **changes)).points)


def spread_places(count):
    """Evenly spread over the trunk and the limbs, leaving out hands, feet and head."""
    model = body_model()
    x, y, _ = np.abs(model.skin.rest[model.spread_out]).T
    vertices = model.spread_out[(x < 0.38) & (y < 0.55)][:count]
    return Places(
        np.array([np.flatnonzero((model.template.faces == v).any(1))[0] for v in vertices]), np.full((count, 3), 1 / 3)
    )


def run_installed(program, *arguments):
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run_python(source, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", source, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not done.returncode, done.stderr[-3000:]
    return done.stdout


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def points(table):
    return np.array([[float(row[axis]) for axis in "xyz"] for row in table]).reshape(-1, 3)
