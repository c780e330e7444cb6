// Places and directions on one preparation.

import { vector } from "shared/shapes.js";

const tallness = (one) => one.height_mm ?? one.wall_height_mm.most;

export const axisOf = (one) => vector(one.insertion_axis);
export const centreOf = (one) =>
  one.line.reduce((sum, point) => sum.add(vector(point)), vector([0, 0, 0])).divideScalar(one.line.length);
export const outwardsAt = (one, row) =>
  vector(one.line[row]).sub(centreOf(one)).projectOnPlane(axisOf(one)).normalize();
export const pointsOf = ({ line }, { first, last }) =>
  first <= last ? line.slice(first, last + 1) : [...line.slice(first), ...line.slice(0, last + 1)];
export const middleOf = (one, stretch) => (stretch.first + (pointsOf(one, stretch).length >> 1)) % one.line.length;
export const tipOf = (one, axis = axisOf(one)) =>
  centreOf(one)
    .addScaledVector(axis, tallness(one) + 2)
    .toArray();

// The preparation with a little of its base.
export function extentOf(one) {
  const middle = centreOf(one);
  const ring = (inwards, up) =>
    one.line.map((point) => vector(point).lerp(middle, inwards).addScaledVector(axisOf(one), up).toArray());
  return [...ring(-0.5, -2), ...ring(0.3, tallness(one)), tipOf(one)];
}
