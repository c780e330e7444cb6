// Correct a closed line on a surface: drag a place on it, or click along where it should run.

import { complain, control } from "shared/dom.js";
import { session } from "shared/page.js";
import { tool } from "shared/tools.js";
import { distance, least } from "shared/values.js";

const GRAB_PX = 7;
const STROKE = "#ffd23f";
export const snapping = () => control("snap").checked;
let dragged = null; // the pixels of the stretch that is being dragged

// A tool that gathers clicks on the surface, and hands them to `finish` once there are enough.
export function strokeTool(view, hint, fewest, finish, closed = false) {
  const points = [];
  const finishing = () => (points.length < fewest ? complain(`click at least ${fewest} points first`) : finish(points));
  return {
    hint,
    points,
    closed,
    finish: finishing,
    back() {
      points.pop();
      view.redrawOverlay();
    },
    click(hit) {
      if (!hit) return;
      // The last point again, as in a double click, ends the stroke; so does the first point of a loop.
      const ends = points.length ? [points.at(-1), ...(closed ? [points[0]] : [])] : [];
      if (ends.some((end) => distance(end, hit.point) < GRAB_PX * view.mmPerPx)) return finishing();
      points.push(hit.point);
      view.redrawOverlay();
    },
  };
}

export function drawStroke(view, context) {
  const pixels = dragged ?? tool?.points?.map((point) => view.project(point)) ?? [];
  context.beginPath();
  for (const pixel of pixels) context.lineTo(...pixel);
  if (tool?.closed) context.closePath();
  Object.assign(context, { strokeStyle: STROKE, lineWidth: 2 }).stroke();
  for (const pixel of pixels) {
    context.beginPath();
    context.arc(...pixel, 4.5, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: STROKE, strokeStyle: "#1c2430", lineWidth: 1.5 }).fill();
    context.stroke();
  }
}

// Let the closed line that `currentLine()` gives be dragged. `redraw(points)` gets two of its points, with the new place
// between them. The farther the drag, the longer the stretch that follows it.
export function dragLine(view, currentLine, redraw) {
  const near = (x, y) =>
    ((session && !tool && currentLine()) || []).filter(
      (point) => distance(view.project(point), [x, y]) < GRAB_PX + 0.15 / view.mmPerPx,
    );
  const stretch = (line, held, pulledMm) => {
    const stepMm = distance(line[0], line[1]);
    const count = Math.round(Math.min((1 + 1.2 * pulledMm) / stepMm, line.length / 5));
    return [-count, count].map((by) => line.at((line.indexOf(held) + by) % line.length));
  };
  view.onHover = (x, y) => view.canvas.classList.toggle("on-line", near(x, y).length > 0);
  view.onGrab = (x, y) => {
    const candidates = near(x, y);
    const under = candidates.length && view.pick(x, y);
    const held = under && least(candidates, (point) => distance(point, under.point));
    if (!held || distance(held, under.point) > 1 + 3 * GRAB_PX * view.mmPerPx) return null; // it is on the far side
    const ends = (toX, toY) => stretch(currentLine(), held, distance([x, y], [toX, toY]) * view.mmPerPx);
    return {
      move(toX, toY) {
        const [first, last] = ends(toX, toY);
        dragged = [view.project(first), [toX, toY], view.project(last)];
        view.redrawOverlay();
      },
      async drop(toX, toY) {
        const [first, last] = ends(toX, toY);
        const hit = view.pick(toX, toY);
        if (hit) await redraw([first, hit.point, last]);
        dragged = null;
        view.redrawOverlay();
      },
    };
  };
}
