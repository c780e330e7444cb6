// What a person can decide about lesions. Edits name points on scans, as corrections.json does.

import { offerAligning } from "aligning.js";
import { choose, chosen } from "choice.js";
import { markAt, pictureAt, SERIES, sighted } from "lesions.js";
import { panes, shownVisits } from "panes.js";
import { byId, complain, control, make, onPress } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, state } from "shared/page.js";
import { strokeTool } from "shared/strokes.js";
import { command, keys, toolButton } from "shared/tools.js";
import { distance, least } from "shared/values.js";

/** @import { Lesion } from "lesions.js" */
/** @import { Pane } from "panes.js" */
/** @import { Hit } from "shared/viewer.js" */

const ON_IT_MM = 1.5; // a click this near to a lesion's middle is on it, however small it is

/** @type {(lesion: Lesion, visit?: number) => ReturnType<typeof markAt>} By default, at its last sighting. */
const markOf = (lesion, visit = sighted(lesion).at(-1)) => markAt(visit, lesion.sightings[visit].point);
/** @param {Lesion} lesion */
const lastSeen = (lesion) => lesion.sightings[sighted(lesion).at(-1)];

/**
 * Make an edit that may give its lesion another number, and go on with that lesion.
 * @param {import("shared/edits.js").Edit} edit
 */
async function follow(edit, goThere = false) {
  const before = chosen()?.label;
  if (!(await edits.add(edit))) return;
  const subject = state.lesions.find((lesion) => lesion.label === state.subject);
  if (subject && [before, undefined].includes(chosen()?.label)) choose(subject, goThere);
}

/** @param {Lesion} lesion */
function confirm(lesion) {
  const at = markOf(lesion);
  if (lesion.checked) return edits.add({ kind: "unconfirm", at });
  const earlier = sighted(lesion).map((visit) => markOf(lesion, visit));
  const latest = scene.visits.at(-1).pictures.at(-1);
  return edits.add({ kind: "confirm", at, earlier: earlier.slice(0, -1), as_of: latest.identity });
}

/**
 * Between the two visits on the screen if both have it, and else before its last sighting.
 * @param {Lesion} lesion
 */
function part(lesion) {
  if (sighted(lesion).length < 2) return complain("it was seen at one visit only, so there is nothing to part");
  const shown = shownVisits().filter((visit) => sighted(lesion).includes(visit));
  return follow({ kind: "part", at: markOf(lesion, new Set(shown).size > 1 ? Math.max(...shown) : undefined) });
}

/** @param {Lesion} lesion */
function joinTool(lesion) {
  /** @type {(hit: Hit | undefined, pane: Pane) => unknown} */
  const click = (hit, { visit }) => {
    if (!hit) return;
    const { capture } = pictureAt(visit, hit.point);
    const own = sighted(lesion).filter((other) => lesion.sightings[other].capture !== capture);
    if (!own.length) return complain("click it in another picture");
    // A click beside a listed lesion means the spot that was clicked, and not that neighbour.
    const gap = ({ sightings }) => distance(sightings[visit].point, hit.point);
    const nearest = least(
      state.lesions.filter((one) => sighted(one).includes(visit)),
      gap,
    );
    const listed = nearest && gap(nearest) <= Math.max(ON_IT_MM, nearest.sightings[visit].across / 2);
    const at = listed ? markOf(nearest, visit) : markAt(visit, hit.point);
    const other = markOf(
      lesion,
      least(own, (one) => Math.abs(one - visit)),
    );
    return follow({ kind: "join", at, other, adds: !listed });
  };
  return { hint: `Click lesion ${lesion.label} in the other picture.`, click };
}

/**
 * The first click says at which visit it is drawn.
 * @param {Lesion} lesion
 */
function outlineTool(lesion) {
  /** @type {Pane} */
  let drawnIn;
  const views = { redrawOverlay: () => drawnIn?.view.redrawOverlay(), mmPerPx: 0 };
  const finish = (points) => {
    const outline = points.map((point) => markAt(drawnIn.visit, point).point);
    return edits.add({ kind: "outline", at: markOf(lesion, drawnIn.visit), outline });
  };
  const stroke = strokeTool(views, `Click round lesion ${lesion.label}, along its edge.`, 3, finish, true);
  for (const pane of panes) pane.goTo(lesion, true);
  /** @type {(hit: Hit | undefined, pane: Pane) => unknown} */
  const click = (hit, pane) => {
    if (stroke.points.length && pane !== drawnIn) return complain("finish this outline first, at its own visit");
    if (!sighted(lesion).includes(pane.visit)) return complain("this visit lacks it; draw it where it was seen");
    drawnIn = pane;
    views.mmPerPx = pane.view.mmPerPx;
    return stroke.click(hit);
  };
  return { ...stroke, click, drawnIn: () => drawnIn };
}

/** @type {(hit: Hit | undefined, pane: Pane) => unknown} */
const add = (hit, pane) => hit && follow({ kind: "add", at: markAt(pane.visit, hit.point) });

/** @param {Lesion | undefined} lesion */
function showDecisions(lesion) {
  control("all-as-found").disabled = !(state.corrected.length + state.removed.length + state.alignments.length);
  byId("removed").hidden = !state.removed.length;
  byId("removed").replaceChildren(
    "Removed:",
    ...state.removed.map(({ label, at }) =>
      make("button", { title: "List it again", onclick: () => follow({ kind: "as found", at }, true) }, label),
    ),
  );
  if (!lesion) return;
  const note = edits.typed(`note ${lesion.label}`)?.text ?? lastSeen(lesion).note;
  if (control("note").value !== note) control("note").value = note;
  byId("confirm").ariaPressed = String(lesion.checked);
  byId("excised").ariaPressed = String(lastSeen(lesion).excised);
  control("as-found").disabled = !state.corrected.includes(lesion.label);
  if (SERIES) control("part").disabled = sighted(lesion).length < 2;
}

export function offerTools() {
  /** @param {(lesion: Lesion) => unknown} action */
  const withChosen = (action) => () => chosen() && action(chosen());
  toolButton("add", () => ({ hint: "Click the middle of the lesion.", click: add }));
  toolButton("join", () => joinTool(chosen()));
  toolButton("outline", () => outlineTool(chosen()));
  keys.a = () => byId("add").click();
  keys.j = withChosen(() => byId("join")?.click());
  keys.o = withChosen(() => byId("outline").click());
  keys.t = withChosen(() => byId("note").focus());
  command("confirm", "c", withChosen(confirm));
  command("part", "s", withChosen(part));
  const remove = (lesion) => edits.add({ kind: "remove", at: markOf(lesion) });
  const excise = (lesion) =>
    edits.add({ kind: lastSeen(lesion).excised ? "unexcised" : "excised", at: markOf(lesion) });
  const asFound = (lesion) => follow({ kind: "as found", at: markOf(lesion) });
  command("remove", "delete", withChosen(remove));
  command("excised", "e", withChosen(excise));
  command("as-found", "r", withChosen(asFound));
  onPress("all-as-found", () => edits.add({ kind: "all as found" }));
  edits.watch(
    control("note"),
    () => `note ${chosen().label}`,
    (text) => ({ kind: "note", at: markOf(chosen()), text }),
  );
  onShow(() => showDecisions(chosen()));
  offerAligning();
}
