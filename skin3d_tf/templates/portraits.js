// A lesion's pictures: its crop at each visit, the sign of its state, and its size over time.

import { pictures, SERIES, visitTitle } from "lesions.js";
import { make } from "shared/dom.js";
import { scene } from "shared/page.js";
import { vector } from "shared/shapes.js";
import { AXES, facing } from "shared/viewer.js";

export const SIGNS = {
  new: { colour: "#ff5a1f", shape: "diamond", leastPx: 7, strokePx: 2.4 },
  changed: { colour: "#f13fe0", shape: "square", leastPx: 7, strokePx: 2.4 },
  "not compared": { colour: "#ffd23f", shape: "square", leastPx: 7, strokePx: 2.4 },
  uncertain: { colour: "#ffd23f", shape: "circle", leastPx: 7, strokePx: 2.4 },
  vanished: { colour: "#2fe08a", shape: "circle", leastPx: 7, strokePx: 2.4 },
  unseen: { colour: "#e4e8ee", shape: "square", leastPx: 3, strokePx: 1.2 },
  baseline: { colour: "#5ce1f2", shape: "circle", leastPx: SERIES ? 2.5 : 4, strokePx: SERIES ? 1.1 : 1.8 },
  stable: { colour: "#6fb1ff", shape: "circle", leastPx: 2.5, strokePx: 1.1 },
  excised: { colour: "#e4e8ee", shape: "diamond", leastPx: 6, strokePx: 1.8 },
};
const SIGN_PATHS = {
  circle: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
  square: "M-3.6-3.6h7.2v7.2h-7.2z",
  diamond: "M0-4.6 4.6 0 0 4.6-4.6 0z",
};
const TURNED_SHARE = 0.7; // of a crop's side: the square that is left whichever way it is turned

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children.filter(Boolean));
  return element;
}

export function sign(name) {
  const { shape, colour, strokePx } = SIGNS[name];
  const stroke = (stroke, width) => svg("path", { d: SIGN_PATHS[shape], stroke, "stroke-width": width });
  return svg(
    "svg",
    { class: "sign", viewBox: "-7 -7 14 14", "aria-hidden": true },
    stroke("#1c2430", strokePx + 1.2),
    stroke(colour, strokePx),
  );
}

// The screen's right and top along a lesion's own two axes, so that it is seen from outside with the head upwards.
function uprightIn(lesion) {
  const visit = lesion.sightings.findIndex((seen) => seen.id !== null && seen.axes);
  if (visit < 0) return null;
  const { axes, normal } = lesion.sightings[visit];
  const rotation = facing(vector(normal), vector(scene.visits[visit].top));
  return AXES.slice(0, 2).map((axis) =>
    axes.map((own) => vector(own).normalize().dot(axis.clone().applyQuaternion(rotation))),
  );
}

// Where it has changed. The crops are aligned, so the visit before shows the same places as they were.
function changedParts({ sightings }, visit) {
  const next = sightings.slice(visit + 1).find((seen) => seen.id !== null);
  const regions = sightings[visit].regions.length ? sightings[visit].regions : (next?.regions ?? []);
  return regions.map(({ kind, outline }) =>
    svg("polygon", { class: "changed", points: outline.join(" ") }, svg("title", {}, kind)),
  );
}

// A square of skin. With `details`, it has a scale bar and may have the lesion's outline.
export function portrait(lesion, visit, details = null) {
  const { crop } = lesion.sightings[visit];
  const upright = uprightIn(lesion);
  const side = upright ? TURNED_SHARE : 1;
  const picture = svg("svg", { class: "portrait", viewBox: [-side / 2, -side / 2, side, side].join(" ") });
  if (!crop) return picture;
  const [right, top] = upright ?? [
    [1, 0],
    [0, -1],
  ];
  picture.append(
    svg(
      "g",
      { transform: `matrix(${right[0]} ${-top[0]} ${right[1]} ${-top[1]} 0 0) translate(-.5 -.5)` },
      svg("image", { href: `data:image/jpeg;base64,${crop.jpeg}`, width: 1, height: 1 }),
      details?.outline && svg("polygon", { points: crop.outline.join(" ") }),
      ...(details?.outline ? changedParts(lesion, visit) : []),
    ),
  );
  if (details && crop.width_mm && pictures.get(lesion.sightings[visit].capture).scaled) {
    const mm = [20, 10, 5, 2, 1].find((length) => length < 0.45 * side * crop.width_mm) ?? 1;
    const length = (100 * mm) / (side * crop.width_mm);
    picture.append(
      svg(
        "g",
        {
          transform: `scale(${side / 100}) translate(-45 45)`,
          fill: "#fff",
          stroke: "#0009",
          "stroke-width": 1.2,
          "paint-order": "stroke",
        },
        svg("rect", { y: -1.5, width: length, height: 1.5 }),
        svg("text", { y: -4, "font-size": 7.5 }, `${mm} mm`),
      ),
    );
  }
  return picture;
}

// Diameters against the dates, from zero, so that noise does not look like growth. Without a scale: shares of the first.
export function sizeChart(lesion) {
  const inMm = lesion.sightings.some((seen) => seen.size);
  const first = lesion.sightings.find((seen) => seen.id !== null);
  const sizes = lesion.sightings.map((seen) => (inMm ? seen.size : seen === first ? 1 : seen.ratio));
  if (sizes.filter(Boolean).length < 2) return [];
  const days = scene.visits.map(({ date }) => Date.parse(date));
  const times = days.at(-1) > days[0] ? days : days.map((_, index) => index);
  const x = (visit) => 40 + (220 * (times[visit] - times[0])) / (times.at(-1) - times[0]);
  const y = (size) => 70 - (50 * size) / Math.max(...sizes);
  const measured = [...sizes.entries()].filter(([, size]) => size);
  return [
    make("h3", {}, inMm ? "Diameter, mm" : "Diameter, against the first"),
    svg(
      "svg",
      { viewBox: "0 0 300 88", role: "img", "aria-label": "Its size over time" },
      svg("path", { d: "M10 70H290", stroke: "#c3cad4" }),
      svg("polyline", {
        points: measured.map(([visit, size]) => [x(visit), y(size)]).join(" "),
        fill: "none",
        stroke: "#0b5cad",
        "stroke-width": 2,
      }),
      ...measured.flatMap(([visit, size]) => [
        svg("circle", { cx: x(visit), cy: y(size), r: 3.5, fill: "#0b5cad" }),
        svg(
          "text",
          { x: x(visit), y: y(size) - 8, fill: "#1c2430", "font-weight": 600 },
          inMm ? size.toFixed(1) : `${Math.round(100 * size)}%`,
        ),
      ]),
      ...[0, times.length - 1].map((visit) =>
        svg("text", { x: visit ? 290 : 10, y: 84, "text-anchor": visit ? "end" : "start" }, visitTitle(visit)),
      ),
    ),
  ];
}
