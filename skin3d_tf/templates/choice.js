// Which lesion is chosen, and the way through the list.

import { listedLesions } from "gallery.js";
import { needsLook } from "lesions.js";
import { panes } from "panes.js";
import { byId } from "shared/dom.js";
import { showState, state } from "shared/page.js";

/** @import { Lesion } from "lesions.js" */

let label = "";
/** @type {string[]} The list when the chosen lesion was last in it, so that its place outlives it. */
let order = [];

/** @returns {Lesion | undefined} */
export const chosen = () => state.lesions.find((lesion) => lesion.label === label);

/** @param {Lesion[]} listed */
export function keepPlace(listed) {
  const labels = listed.map((lesion) => lesion.label);
  if (labels.includes(label) || !order.includes(label)) order = labels;
}

/** @param {Lesion | undefined} lesion */
export function choose(lesion, goThere = true) {
  label = lesion?.label ?? "";
  if (lesion && goThere) for (const pane of panes) pane.goTo(lesion);
  showState();
  byId("gallery").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

/**
 * Go to the next lesion of the list or the one before, going round; also from one that has just left the list.
 * @param {1 | -1} way
 * @param {(lesion: Lesion) => boolean} wanted
 */
export function step(way, wanted = () => true) {
  const listed = new Map(listedLesions().map((lesion) => [lesion.label, lesion]));
  const onwards = way > 0 ? order : order.toReversed();
  const next = onwards.indexOf(label) + 1;
  const round = [...onwards.slice(next), ...onwards.slice(0, next), ...listed.keys()];
  const found = round.map((own) => listed.get(own)).find((lesion) => lesion && wanted(lesion));
  if (found) choose(found);
}

/** @param {1 | -1} way */
export const nextToCheck = (way) => step(way, needsLook);
