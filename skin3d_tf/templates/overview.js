// Pictures of the skin for paper, on which each lesion has its number.

import { needsLook, SERIES, sighted, visitInFull } from "lesions.js";
import { dress } from "panes.js";
import { SIGNS } from "portraits.js";
import { make } from "shared/dom.js";
import { scene } from "shared/page.js";
import { markers, vector } from "shared/shapes.js";
import { THREE } from "shared/three.js";
import { least } from "shared/values.js";
import { facing, View } from "shared/viewer.js";

/** @import { Lesion } from "lesions.js" */
/** @typedef {{lesion: Lesion, point: number[], normal: number[]}} Place */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box */

const PAGE_PX = { width: 680, height: 780 }; // of 96 to the inch: what A4 and Letter both leave under a heading
const DENSITY = 2.5; // 240 to the inch
const MOST_NUMBERS = 90; // on one picture; more would cover each other, and the skin
const ROOM_PX2 = 1600; // that a number needs: on less skin than this each, they are shown enlarged
const FEW = 8; // numbers, which find room round any spot
const FACING = 0.45; // skin that is turned further from the front and the back is shown from its side
const CLEAR_MM = 5; // nearer skin than this is the lesion's own, and does not hide it
const AROUND_MM = 25; // of skin round the lesions of an enlarged part
const LABEL_PX = 11;
const REACHES_PX = [13, 22, 34, 50]; // from a lesion, at which a free place for its number is sought
const paper = new View(make("div"), "");
paper.density = DENSITY;

/**
 * The visit on whose picture a lesion is numbered: the latest that shows it, or its skin without it.
 * @param {Lesion} lesion
 */
export const visitOnPaper = (lesion) =>
  Math.max(
    sighted(lesion).at(-1),
    lesion.sightings.findLastIndex((seen) => seen.shown && seen.point),
  );

/** @param {number} visit */
function sidesOf(visit) {
  const { front, top, flat, whole } = scene.visits[visit];
  const left = vector(top).cross(vector(front)).normalize();
  const names = whole
    ? ["front", "back", "left side", "right side"]
    : ["", "from behind", "from one side", "from the other"];
  const ways = [vector(front).normalize(), vector(front).normalize().negate(), left, left.clone().negate()];
  const sides = ways.map((way, at) => ({ name: names[at], way, rotation: facing(way, vector(top)) }));
  const above = { name: "from above", way: vector(top), rotation: facing(vector(top), ways[1]) };
  return flat ? sides.slice(0, 1) : [...sides, above];
}

/**
 * @param {ReturnType<typeof sidesOf>} sides
 * @param {Place} place
 */
function sideOf(sides, { point, normal }) {
  const away = (side) => -side.way.dot(vector(normal));
  const main = least(sides.slice(0, 2), away);
  if (-away(main) > FACING) return main;
  const best = least(sides, away);
  const ray = new THREE.Raycaster(vector(point), best.way, CLEAR_MM);
  return ray.intersectObjects(paper.surfaces, false).length ? main : best; // as one leg hides the other
}

/** @type {(one: Box, other: Box) => boolean} */
const overlap = (one, other) => one[0] < other[2] && other[0] < one[2] && one[1] < other[3] && other[1] < one[3];

/**
 * The nearest place for a number that covers no lesion and no other number, or else the one that covers fewest.
 * @param {number[]} pixel
 * @param {number} width
 * @param {Box[]} taken
 * @returns {Box}
 */
function freeBox([x, y], width, taken) {
  const boxes = REACHES_PX.flatMap((reach) =>
    Array.from({ length: 12 }, (_, hour) => {
      const across = x + (reach + width / 3) * Math.cos((hour * Math.PI) / 6);
      const down = y + reach * Math.sin((hour * Math.PI) / 6);
      return /** @type {Box} */ ([across - width / 2, down - LABEL_PX / 2, across + width / 2, down + LABEL_PX / 2]);
    }),
  );
  const outside = (box) => box[0] < 0 || box[1] < 0 || box[2] > paper.width || box[3] > paper.height;
  return least(boxes, (box) => (outside(box) ? Infinity : taken.filter((other) => overlap(box, other)).length));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Place[]} places
 */
function drawNumbers(context, places) {
  context.font = `600 ${LABEL_PX - 2}px system-ui, sans-serif`;
  const pixels = places.map(({ point }) => paper.project(point));
  const taken = pixels.map(([x, y]) => /** @type {Box} */ ([x - 5, y - 5, x + 5, y + 5]));
  places.forEach(({ lesion }, at) => {
    const box = freeBox(pixels[at], context.measureText(lesion.label).width + 5, taken);
    const [x, y] = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    const share = 4 / Math.hypot(x - pixels[at][0], y - pixels[at][1]); // of its line, which stays off the lesion
    taken.push(box);
    context.beginPath();
    context.moveTo(pixels[at][0] + share * (x - pixels[at][0]), pixels[at][1] + share * (y - pixels[at][1]));
    context.lineTo(x, y);
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.6 }).stroke();
    Object.assign(context, { strokeStyle: "#1c2430", lineWidth: 0.7 }).stroke();
    context.fillStyle = needsLook(lesion) ? "#9a2b00" : "#fff";
    context.fillRect(box[0], box[1], box[2] - box[0], LABEL_PX);
    context.fillStyle = needsLook(lesion) ? "#fff" : "#1c2430";
    context.fillText(lesion.label, x, y + 0.5);
  });
}

/**
 * Groups of neighbours that each fit one picture, as `paper` now sees them.
 * @param {Place[]} places
 * @returns {Place[][]}
 */
function parts(places) {
  if (places.length <= MOST_NUMBERS) return [places];
  const [left, top, right, bottom] = boxRound(places);
  const axis = right - left > bottom - top ? 0 : 1;
  const sorted = places.toSorted((a, b) => paper.project(a.point)[axis] - paper.project(b.point)[axis]);
  return [...parts(sorted.slice(0, sorted.length >> 1)), ...parts(sorted.slice(sorted.length >> 1))];
}

/** @type {(places: Place[]) => Box} */
function boxRound(places) {
  const [xs, ys] = [0, 1].map((axis) => places.map(({ point }) => paper.project(point)[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** @type {(context: CanvasRenderingContext2D, places: Place[], name: string) => void} */
function drawFrame(context, places, name) {
  const [left, top, right, bottom] = boxRound(places);
  Object.assign(context, { strokeStyle: "#0b5cad", lineWidth: 1 }).strokeRect(left, top, right - left, bottom - top);
  Object.assign(context, { fillStyle: "#0b5cad" }).fillRect(left, top, 14, 14);
  Object.assign(context, { fillStyle: "#fff" }).fillText(name, left + 7, top + 8);
}

/** @type {(title: string, overlay: (context: CanvasRenderingContext2D) => void) => HTMLElement} */
function figure(title, overlay) {
  paper.onOverlay = overlay;
  paper.drawNow();
  const copy = make("canvas", { width: paper.canvas.width, height: paper.canvas.height });
  copy.getContext("2d").drawImage(paper.canvas, 0, 0);
  const whole = make("figure", { className: "overview" }, make("figcaption", {}, title), copy);
  whole.style.width = `${paper.width}px`;
  return whole;
}

/** Show the whole from one side, on no more paper than it needs. */
function fitWhole(rotation) {
  const extentMm = (width, height) => {
    paper.size = { width, height };
    paper.fit(rotation);
    return paper.mmPerPx;
  };
  const wideness = extentMm(1, Infinity) / extentMm(Infinity, 1);
  const width = Math.max(PAGE_PX.width / 2.1, Math.min(PAGE_PX.width, PAGE_PX.height * wideness));
  paper.size = { width: Math.round(width), height: Math.round(Math.min(PAGE_PX.height, width / wideness)) };
  paper.fit(rotation);
}

/**
 * One side as a whole. If it is crowded, only what needs a look is numbered there, and enlarged parts follow.
 * @param {string} title
 * @param {import("three").Quaternion} rotation
 * @param {Place[]} places
 */
function figuresOfSide(title, rotation, places) {
  const marks = (name) =>
    places.filter(({ lesion }) => lesion.state === name).map((place) => ({ ...place, size: place.lesion.across }));
  const present = scene.states.filter((name) => marks(name).length);
  paper.setMarks(present.map((name) => markers(marks(name), SIGNS[name])));
  fitWhole(rotation);
  const groups = parts(places);
  const [left, top, right, bottom] = boxRound(places);
  const crowded = (right - left) * (bottom - top) < ROOM_PX2 * (places.length - FEW);
  if (groups.length === 1 && !crowded) return [figure(title, (context) => drawNumbers(context, places))];
  const letter = (at) => (at + 10).toString(36).toUpperCase();
  const urgent = places.filter(({ lesion }) => needsLook(lesion)).slice(0, MOST_NUMBERS);
  const whole = figure(`${title}. Its lettered parts follow, with all numbers.`, (context) => {
    groups.forEach((group, at) => drawFrame(context, group, letter(at)));
    drawNumbers(context, urgent);
  });
  const enlarged = groups.map((group, at) => {
    const around = (point) => [-AROUND_MM, AROUND_MM].map((by) => point.map((mm) => mm + by));
    paper.size = PAGE_PX;
    paper.fit(
      rotation,
      group.flatMap(({ point }) => around(point)),
    );
    return figure(`${title}, part ${letter(at)}`, (context) => drawNumbers(context, group));
  });
  return [whole, ...enlarged];
}

/**
 * As many pictures as it takes to number each lesion once. The visits of `visitOnPaper` must have been loaded.
 * @param {Lesion[]} lesions
 */
export function overviews(lesions) {
  const visits = [...new Set(lesions.map(visitOnPaper))].sort((a, b) => b - a);
  return visits.flatMap((visit) => {
    dress(paper, visit);
    const sides = sidesOf(visit);
    const here = lesions.filter((lesion) => visitOnPaper(lesion) === visit);
    const places = here.map((lesion) => ({ lesion, ...lesion.sightings[visit] }));
    const only = SERIES && visit !== visits[0] ? "lesions that no later visit shows" : "";
    return sides.flatMap((side) => {
      const own = places.filter((place) => sideOf(sides, place) === side);
      const title = [visitInFull(visit), side.name, only].filter(Boolean).join("; ");
      return own.length ? figuresOfSide(title, side.rotation, own) : [];
    });
  });
}
