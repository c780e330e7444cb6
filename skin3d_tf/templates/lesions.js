// The lesions as report.py gives them, and the words for them.

import { onShow, scene, state } from "shared/page.js";
import { fixed, least } from "shared/values.js";

/**
 * @typedef {object} Sighting One lesion at one visit. Lengths are in the visit's millimetres.
 * @property {string | null} id Null if the visit lacks it.
 * @property {string | null} status
 * @property {boolean} shown Whether the visit shows it, or its skin clearly without it.
 * @property {number} capture The scan or photograph that shows it best.
 * @property {number[] | null} point Where it is or would be, in that capture.
 * @property {number[] | null} normal
 * @property {number[][] | null} axes Along the sides of its crop.
 * @property {number | null} size
 * @property {number} across
 * @property {Record<string, number>} measures Those that are followed over time.
 * @property {number | null} ratio Against its first sighting.
 * @property {{jpeg: string, width_mm: number | null, outline: number[][]} | null} crop
 * @property {{kind: string, outline: number[][]}[]} regions Where the crop has changed.
 * @property {number[][]} drawn The outline that a person gave it.
 * @property {boolean} excised
 * @property {string} note
 *
 * @typedef {object} Lesion
 * @property {string} label Its number, for life.
 * @property {string} state
 * @property {boolean} needs_look
 * @property {boolean} checked
 * @property {string} not_compared Why, if it was not.
 * @property {boolean} assumed Whether its close-ups are only taken to show one lesion.
 * @property {string[]} kinds Of change.
 * @property {string} site
 * @property {number | null} size
 * @property {number} across Roughly, also without a scale.
 * @property {number | null} ratio
 * @property {number | null} colour_change
 * @property {number | null} confidence
 * @property {number | null} unlikeness
 * @property {Record<string, number>} measures
 * @property {Sighting[]} sightings One for each visit.
 */

export const ASSUMED = "Its close-ups are only assumed to show one lesion; confirm that in review.";
export const SERIES = scene.visits.length > 1;
/** @type {Map<number, any>} By capture. A visit's pictures lie side by side, each moved by its `shift`. */
export const pictures = new Map(scene.visits.flatMap((visit) => visit.pictures.map((own) => [own.capture, own])));

/** @type {(picture: {bounds: number[][]}, point: number[]) => number} */
const outside = ({ bounds: [low, high] }, point) =>
  Math.hypot(...point.map((mm, axis) => Math.max(0, low[axis] - mm, mm - high[axis])));

/** @type {(visit: number, point: number[]) => any} */
export const pictureAt = (visit, point) => least(scene.visits[visit].pictures, (own) => outside(own, point));

/** @type {(visit: number, point: number[]) => {scan: string, point: number[]}} As corrections.json names a place. */
export const markAt = (visit, point) => {
  const { identity, shift, mm_per_unit } = pictureAt(visit, point);
  return { scan: identity, point: point.map((mm, axis) => (mm - shift[axis]) / mm_per_unit) };
};

/**
 * Move the sightings to where their pictures lie. A place beyond its picture's edge would be on a neighbour.
 * @param {Lesion[]} lesions
 */
function layOut(lesions) {
  for (const [visit, { pictures: own }] of scene.visits.entries()) {
    if (own.length < 2) continue;
    for (const seen of lesions.map(({ sightings }) => sightings[visit]).filter((one) => !laidOut.has(one))) {
      const picture = pictures.get(seen.capture);
      const shifted = (point) => point.map((mm, axis) => mm + picture.shift[axis]);
      laidOut.add(seen);
      seen.drawn = seen.drawn.map(shifted);
      seen.point &&= shifted(seen.point);
      if (seen.id === null && seen.point && outside(picture, seen.point) > 1) seen.point = seen.axes = null;
    }
  }
}
const laidOut = new WeakSet();
onShow(() => layOut(state.lesions)); // before all that import this draw

/** @param {Lesion} lesion */
export const needsLook = (lesion) => lesion.needs_look;

/**
 * The visits that have it.
 * @param {Lesion} lesion
 */
export const sighted = (lesion) => [...lesion.sightings.keys()].filter((visit) => lesion.sightings[visit].id !== null);

/** @param {number} visit */
export const visitTitle = (visit) => scene.visits[visit].date ?? scene.visits[visit].name;

/**
 * With its name, and what is wrong with its picture.
 * @param {number} visit
 */
export function visitInFull(visit) {
  const { date, name, remarks } = scene.visits[visit];
  return (
    [date, name !== date && name].filter(Boolean).join(", ") + (remarks.length ? ` (${remarks.join(" and ")})` : "")
  );
}

/** @param {string} name */
export const stateName = (name) => (name === "baseline" && !SERIES ? "lesion" : name);

/** @param {Lesion} lesion */
export const growthOf = ({ ratio }) =>
  ratio ? (ratio - 1).toLocaleString("en", { style: "percent", signDisplay: "exceptZero" }) : "";

/**
 * Its state, and what has changed.
 * @param {Lesion} lesion
 */
export function verdictOf({ state, kinds }) {
  const changes = kinds.join(", ").replaceAll("-", " ");
  if (!changes) return stateName(state);
  return state === "stable" ? `stable since it was confirmed; before: ${changes}` : `${state}: ${changes}`;
}

/**
 * Its size at a visit, or why it has none.
 * @param {Sighting} seen
 */
export function sizeOrLack(seen) {
  if (seen.id === null) return seen.status ?? (seen.shown ? "not there" : "cannot tell");
  const unscaled = SERIES && !pictures.get(seen.capture).scaled;
  return [fixed(seen.size, 1, " mm") || (unscaled && "no scale"), seen.drawn.length && "drawn"]
    .filter(Boolean)
    .join(", ");
}

/**
 * Its notes, each with its visit in a series.
 * @param {Lesion} lesion
 * @param {number} [butAt] A visit to leave out.
 */
export const notesOf = (lesion, butAt) =>
  lesion.sightings.flatMap(({ note }, visit) =>
    note && visit !== butAt ? [SERIES ? `${visitTitle(visit)}: ${note}` : note] : [],
  );
