// The chosen lesion: its pictures at each visit, its notes and its figures.

import { historyOf } from "history.js";
import {
  ASSUMED,
  growthOf,
  needsLook,
  notesOf,
  pictures,
  SERIES,
  sighted,
  sizeOrLack,
  verdictOf,
  visitTitle,
} from "lesions.js";
import { shownVisits } from "panes.js";
import { portrait, sign, sizeChart } from "portraits.js";
import { byId, control, figures, make } from "shared/dom.js";
import { scene, session, showState, state } from "shared/page.js";
import { fixed, percent } from "shared/values.js";

/** @import { Lesion, Sighting } from "lesions.js" */

let blinking = false;

export function blink() {
  blinking = SERIES && !blinking;
  showState();
}

/**
 * @param {Sighting} seen
 * @param {number} visit
 */
function caption(seen, visit) {
  const picture = scene.visits[visit].pictures.length > 1 && seen.point && pictures.get(seen.capture).name;
  const words = [sizeOrLack(seen), picture, seen.id !== null && `id ${seen.id}`, seen.excised && "excised after"];
  const facts = [...words, ...scene.visits[visit].remarks].filter(Boolean).join(" · ");
  return make("figcaption", {}, SERIES && make("b", {}, visitTitle(visit)), make("div", { className: "note" }, facts));
}

/** @param {Lesion} lesion */
function showPortraits(lesion) {
  const visits = blinking ? shownVisits() : [...scene.visits.keys()];
  const details = { outline: control("outlines").checked };
  byId("blink").ariaPressed = String(blinking);
  byId("outlines").parentElement.hidden = !lesion.sightings.some((seen) => seen.crop?.outline.length);
  byId("where").hidden = !details.outline || !lesion.sightings.some((seen) => seen.regions.length);
  byId("portraits").classList.toggle("blinking", blinking);
  byId("portraits").replaceChildren(
    ...visits.map((visit) =>
      make("figure", {}, portrait(lesion, visit, details), caption(lesion.sightings[visit], visit)),
    ),
  );
}

/** @param {Lesion} lesion */
function figuresOf(lesion) {
  const once = sighted(lesion).length < 2 ? lesion.measures : {};
  return figures([
    ["Growth", growthOf(lesion)],
    ["Colour shift", fixed(lesion.colour_change, 1, " ΔE")],
    ["Confidence", SERIES && (lesion.assumed ? "assumed" : lesion.confidence !== null && percent(lesion.confidence))],
    ["Unlikeness", fixed(lesion.unlikeness, 1)],
    ["Longest", fixed(once.longest_mm, 1, " mm")],
    ["Contrast", fixed(once.contrast, 0, " ΔE")],
    ["Irregularity", fixed(once.irregularity, 2)],
    ["Asymmetry", fixed(once.asymmetry, 2)],
  ]);
}

/** @param {Lesion[]} listed */
function showWaiting(listed) {
  const waiting = listed.filter(needsLook).length;
  const none = state.lesions.some(needsLook) ? "None in this list" : "Nothing to check";
  const textContent = waiting ? `Next of ${waiting} to check` : none;
  Object.assign(byId("next"), { textContent, disabled: !waiting, hidden: !SERIES });
}

/**
 * @param {Lesion | undefined} lesion
 * @param {Lesion[]} listed
 */
export function showDetails(lesion, listed) {
  showWaiting(listed);
  byId("nothing").hidden = Boolean(lesion);
  byId("lesion").hidden = !lesion;
  if (!lesion) return;
  byId("name").textContent = [`Lesion ${lesion.label}`, lesion.site].filter(Boolean).join(", ");
  byId("verdict").replaceChildren(sign(lesion.state), verdictOf(lesion), lesion.checked ? " ✓" : "");
  byId("verdict").className = `badge ${needsLook(lesion) ? "check" : lesion.checked ? "done" : ""}`;
  byId("reason").textContent = [
    lesion.not_compared && `Not compared: ${lesion.not_compared}.`,
    lesion.assumed && ASSUMED,
  ]
    .filter(Boolean)
    .join(" ");
  showPortraits(lesion);
  const inTheField = session ? sighted(lesion).at(-1) : undefined;
  byId("notes").replaceChildren(...notesOf(lesion, inTheField).map((note) => make("p", {}, note)));
  byId("growth").replaceChildren(...sizeChart(lesion), ...(sighted(lesion).length > 1 ? historyOf(lesion) : []));
  byId("figures").replaceChildren(...figuresOf(lesion));
}
