"""A smooth map from one visit's skin to another's, through points that are known to be the same. In millimetres."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import tangent_axes, unit

NEIGHBOURS = 10
FACING_MM = 14.0  # what a normal counts for beside a position, so that the far side of a finger is not near
SPOT_ERROR_MM = 0.3  # of a spot's centre, between two visits
# skin that has moved departs this far from a linear map, over this distance
BEND_MM = 1.0
BEND_OVER_MM = 25.0
SLOPE_ERROR = 0.1  # of a linear map that is taken over from the neighbours
BEYOND_ERROR = 0.3  # of the distance beyond the last anchors, where skin may turn away or a limb begin
COMPASS = np.array([np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8)])
OWN_MM = 1.5  # an anchor this near a point is that point itself

Rows = TypeVar("Rows", bound="Columns")


class Columns:
    """A dataclass of arrays that all have a row for each item."""

    def _arrays(self: Any) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(self._arrays()[0])

    def __getitem__(self: Rows, index: np.ndarray | slice | int) -> Rows:
        return type(self)(*(array[index] for array in self._arrays()))

    def __setitem__(self: Rows, index: np.ndarray, rows: Rows) -> None:
        for array, values in zip(self._arrays(), rows._arrays()):
            array[index] = values

    def __add__(self: Rows, more: Rows) -> Rows:
        return type(self)(*map(np.concatenate, zip(self._arrays(), more._arrays())))


@dataclass(frozen=True, eq=False)
class Sites(Columns):
    """Points (k, 3) of one visit's skin, with their normals."""

    points: np.ndarray
    normals: np.ndarray

    @property
    def keys(self) -> np.ndarray:
        """(k, 6): near each other only for points that are near on the skin."""
        return np.c_[self.points, FACING_MM * self.normals]


@dataclass(frozen=True, eq=False)
class Guess(Sites):
    """Where sites should lie at the other visit, give or take `spread` (k,) along each tangent.

    A small step `d` at a site becomes `d @ maps[k]` there.
    """

    maps: np.ndarray
    spread: np.ndarray

    def misses(self, points: np.ndarray) -> np.ndarray:
        """(k, c): how far points (k, c, 3) lie from each guess. Height counts little, since skin curves away."""
        offsets = points - self.points[:, None]
        heights = (offsets @ self.normals[..., None])[..., 0]
        return np.sqrt(np.maximum((offsets**2).sum(2) - 0.95 * heights**2, 0))


def bend_mm(distance_mm: np.ndarray) -> np.ndarray:
    """How far skin may lie from where a linear map puts it, at this distance from where that map holds."""
    return BEND_MM * (distance_mm / BEND_OVER_MM) ** 1.5


def scales_of(maps: np.ndarray) -> np.ndarray:
    """By how much each of `Guess.maps` enlarges."""
    return np.cbrt(np.abs(np.linalg.det(maps)))


def completed(sites: Sites, images: np.ndarray, facing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps (k, 3, 3) that take each site's `tangent_axes` to `images` (k, 2, 3), and the normals that it gets.

    Those normals lie on the side of `facing` (k, 3).
    """
    across = np.cross(images[:, 0], images[:, 1])
    normals = unit(across) * np.where((across * facing).sum(1, keepdims=True) < 0, -1, 1)
    lifted = normals * np.sqrt(np.linalg.norm(across, axis=1, keepdims=True))
    maps = tangent_axes(sites.normals).transpose(0, 2, 1) @ images + sites.normals[:, :, None] * lifted[:, None]
    return maps, normals


@dataclass(frozen=True, eq=False)
class Warp(Sites):
    """Anchors: sites of one visit, where they `reach` at the other, and the `maps` that hold around them."""

    reach: np.ndarray
    maps: np.ndarray

    @classmethod
    def empty(cls) -> "Warp":
        return cls(np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 3, 3)))

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.keys, balanced_tree=False)

    @cached_property
    def spacing_mm(self) -> float:
        """From an anchor to the next, as a rule."""
        return float(np.median(self.tree.query(self.keys, [2])[0]))

    @property
    def mirrors_the_plane(self) -> bool:
        """Between two photographs."""
        return bool((np.linalg.det(self.maps[:, :2, :2]) <= 0).any())

    def reversed(self) -> "Warp":
        """From the other visit to this one."""
        return Warp(self.reach, unit((self.normals[:, None] @ self.maps)[:, 0]), self.points, np.linalg.pinv(self.maps))

    def doubt_mm(self, sites: Sites) -> np.ndarray:
        """A further error for sites outside the anchors around them. Growth stopped there, so a linear map may fail."""
        if not len(self):
            return np.zeros(len(sites))
        near = self.tree.query(sites.keys, np.arange(1, min(2 * NEIGHBOURS, len(self)) + 1))[1]
        flat = (self.points[near] - sites.points[:, None]) @ tangent_axes(sites.normals).transpose(0, 2, 1)
        same_side = self.normals[near] @ sites.normals[..., None] > 0
        return BEYOND_ERROR * np.where(same_side, flat @ COMPASS, BEND_OVER_MM).min(1).max(1).clip(0)

    def carry(self, sites: Sites) -> Guess:
        """Fit a linear map to the anchors around each site. A site that is an anchor is predicted by the others."""
        if not len(self) or not len(sites):
            unmoved = np.tile(np.eye(3), (len(sites), 1, 1))
            return Guess(sites.points.copy(), sites.normals.copy(), unmoved, np.full(len(sites), np.inf))
        distances, near = self.tree.query(sites.keys, np.arange(1, min(NEIGHBOURS, len(self)) + 1))
        offsets = self.points[near] - sites.points[:, None]
        distances[np.linalg.norm(offsets, axis=2) < OWN_MM] = 1e4
        weights = 1 / (SPOT_ERROR_MM**2 + bend_mm(distances) ** 2)
        usual = np.einsum("kn,knij->kij", weights / weights.sum(1, keepdims=True), self.maps[near])

        tangents = tangent_axes(sites.normals)
        design = np.dstack([np.ones(near.shape), offsets @ tangents.transpose(0, 2, 1)])
        targets = self.reach[near] - offsets @ usual
        facing = unit((sites.normals[:, None] @ usual)[:, 0])
        trust = np.ones(near.shape)
        for _ in range(2):
            weighted = (design * (weights * trust)[..., None]).transpose(0, 2, 1)
            covariance = np.linalg.inv(weighted @ design + np.diag([0, 1, 1]) / SLOPE_ERROR**2)
            fit = covariance @ (weighted @ targets)
            errors = targets - design @ fit
            squares = weights * ((errors**2).sum(2) - (errors @ facing[..., None])[..., 0] ** 2) / 2
            trust = 1 / (1 + squares / 3)

        maps, normals = completed(sites, tangents @ usual + fit[:, 1:], facing)
        misfit = np.maximum(np.minimum(squares, 9).mean(1) * 1.4, 1)
        variance = misfit * (covariance[:, 0, 0] + bend_mm(distances.min(1)) ** 2 / 2) + SPOT_ERROR_MM**2
        return Guess(fit[:, 0], normals, maps, np.sqrt(variance) * np.maximum(scales_of(maps), 1))
