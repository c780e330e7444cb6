// The preparation report, drawn on the die.

import { outwardsAt } from "dies/geometry.js";
import { scene } from "shared/page.js";
import { ribbon, vector } from "shared/shapes.js";
import { fixed } from "shared/values.js";
import { pill } from "shared/viewer.js";

const INK = "#1c2430";
const DRAWN_EVERY = 2; // stations
const LABELLED_EVERY = 6;
export const LEGENDS = {
  undercut: `Undercut, to ${scene.degrees}° and more`,
  bridge: `Undercut on the common axis, to ${scene.degrees}° and more`,
  convergence: "Angle between each wall and the one opposite",
  shoulder: "Shoulder or chamfer width, mm",
  height: "Height over the line, mm",
  clearance: `Clearance, from ${scene.clearances[0]} mm to ${scene.clearances[1]} mm and less`,
};

// The two ends of what is measured at a station, or null if nothing is.
function span(one, measure, station) {
  const { rows, outwards, taper, shoulder, height } = one.walls;
  if (one.walls[measure]?.[station] == null) return null;
  const foot = vector(one.line[rows[station]]);
  const at = (inwards, up) =>
    foot
      .clone()
      .addScaledVector(vector(outwards[station]), -inwards)
      .addScaledVector(vector(one.stump_axis), up)
      .toArray();
  const onWall = (up) => at(shoulder[station] + up * Math.tan((taper[station] * Math.PI) / 180) - 0.1, up);
  if (measure === "shoulder") return [at(0, 0.15), at(shoulder[station], 0.15)];
  if (measure === "height") return [at(0, 0), at(0, height[station])];
  return [onWall(0.15 * height[station]), onWall(0.85 * height[station])];
}

const stations = (one, every) => [...one.walls.rows.keys()].filter((station) => station % every === 0);

export function measureMarks(one, measure) {
  const spans = stations(one, measure === "shoulder" ? DRAWN_EVERY : LABELLED_EVERY).map((at) =>
    span(one, measure, at),
  );
  return spans.filter(Boolean).map((ends) => ribbon(ends, INK, 1.5));
}

export function labelMeasures(view, context, one, measure) {
  if (measure === "clearance" && one.least_at) {
    const [x, y] = view.project(one.least_at);
    context.fillStyle = INK;
    context.fillRect(x - 1, y - 18, 2, 18);
    pill(context, fixed(one.clearance_mm, 2, " mm"), x, y - 26);
  }
  for (const station of stations(one, LABELLED_EVERY)) {
    const ends = span(one, measure, station);
    const outwards = outwardsAt(one, one.walls.rows[station]);
    if (!ends || outwards.dot(view.axes[2]) < -0.35) continue;
    const value = one.walls[measure][station];
    const text = measure === "convergence" ? fixed(value, 0, "°") : fixed(value, measure === "shoulder" ? 2 : 1);
    const foot = vector(one.line[one.walls.rows[station]]);
    const beside = foot.addScaledVector(outwards.addScaledVector(vector(one.stump_axis), -0.8), 22 * view.mmPerPx);
    pill(context, text, ...view.project(beside.toArray()));
  }
}
