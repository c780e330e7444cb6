// A lesion's size, colour and shape at each visit, as a table for the screen and for paper.

import { pictures, sighted, visitTitle } from "lesions.js";
import { make } from "shared/dom.js";
import { scene } from "shared/page.js";
import { fixed } from "shared/values.js";

/** @import { Lesion, Sighting } from "lesions.js" */

const CLOSE_UP_SHARE = 0.06; // of a photograph's short side, as in fine_outline.py

/** @param {Sighting} seen Its colour as a dot on that of its skin, since the light changes both. */
function swatch({ measures }) {
  if (measures.lab_l === undefined) return "";
  const lab = (name) => `lab(${["l", "a", "b"].map((axis) => measures[`${name}_${axis}`]).join(" ")})`;
  const dot = make("span", { className: "swatch", title: "The lesion's colour on its skin's" });
  Object.assign(dot.style, { background: lab("lab"), borderColor: lab("skin") });
  return dot;
}

/** @type {[string, (seen: Sighting) => string | HTMLElement][]} */
const COLUMNS = [
  ["Longest, mm", ({ measures }) => fixed(measures.longest_mm, 1)],
  ["Area, mm²", ({ measures }) => fixed(measures.area_mm2, 0)],
  ["Colour", swatch],
  ["Contrast, ΔE", ({ measures }) => fixed(measures.contrast, 0)],
  ["Irregularity", ({ measures }) => fixed(measures.irregularity, 2)],
  ["Asymmetry", ({ measures }) => fixed(measures.asymmetry, 2)],
];

/**
 * Nothing if no visit measured it.
 * @param {Lesion} lesion
 */
export function historyOf(lesion) {
  const visits = sighted(lesion);
  const columns = COLUMNS.filter(([, cell]) => visits.some((visit) => cell(lesion.sightings[visit])));
  if (!columns.length) return [];
  const row = (visit) =>
    make(
      "tr",
      {},
      make("th", {}, visitTitle(visit)),
      ...columns.map(([, cell]) => make("td", {}, cell(lesion.sightings[visit]) || "–")),
    );
  const head = make("tr", {}, make("th", {}, "Visit"), ...columns.map(([title]) => make("th", {}, title)));
  return [make("table", { className: "history" }, make("thead", {}, head), make("tbody", {}, ...visits.map(row)))];
}

/**
 * Whether it was photographed close up at two visits or more.
 * @param {Lesion} lesion
 */
export function isFollowedCloseUp(lesion) {
  const isClose = (visit) => {
    const { across, capture } = lesion.sightings[visit];
    const [low, high] = pictures.get(capture).bounds;
    return scene.visits[visit].flat && across >= CLOSE_UP_SHARE * Math.min(high[0] - low[0], high[1] - low[1]);
  };
  return sighted(lesion).filter(isClose).length > 1;
}
