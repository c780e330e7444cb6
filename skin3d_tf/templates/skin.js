// Ties the views, the gallery and the chosen lesion together. Edits name points on scans, as corrections.json does.

import { listedLesions, needsLook, showGallery } from "gallery.js";
import { Pane } from "panes.js";
import { growthOf, portrait, SERIES, sign, sizeChart, stateName, visitTitle } from "portraits.js";
import { byId, complain, control, figures, leaveField, make, onPress } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, session, showState, state } from "shared/page.js";
import { vector } from "shared/shapes.js";
import { command, keys, tool, toolButton } from "shared/tools.js";
import { distance, fixed, least, percent, stepped } from "shared/values.js";
import { facing } from "shared/viewer.js";

const SAME_PLACE_MM = 1.5;
export const panes = [...document.querySelectorAll(".view")].map(
  (element, at, all) => new Pane(element, scene.visits.length - all.length + at),
);
const hiddenStates = new Set();
let place = null; // the visit and the point of the chosen lesion, which outlive its number
let listed = [];
let blinking = false;

const sighted = (lesion) => [...lesion.sightings.keys()].filter((visit) => lesion.sightings[visit].id !== null);
const placeOf = (lesion, visit = sighted(lesion).at(-1)) => ({ visit, point: lesion.sightings[visit].point });
const shownVisits = () => panes.map((pane) => pane.visit);
const markedLesions = () =>
  control("markers").checked ? listed.filter((lesion) => !hiddenStates.has(lesion.state)) : [];

export function chosen() {
  if (!place) return undefined;
  const gap = (lesion) => distance(lesion.sightings[place.visit].point, place.point);
  const nearest = least(
    state.lesions.filter((lesion) => lesion.sightings[place.visit].id !== null),
    gap,
  );
  return nearest && gap(nearest) < Math.max(SAME_PLACE_MM, nearest.across / 2) ? nearest : undefined;
}

function choose(lesion, goThere = true) {
  leaveField(); // a note that is being typed belongs to the lesion before
  place = lesion ? placeOf(lesion) : null;
  if (lesion && goThere) panes.forEach((pane) => pane.goTo(lesion));
  showState();
  byId("gallery").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

// The next lesion that needs a look, in the list's order, also from one that has just stopped needing it.
function nextToCheck(step) {
  const current = chosen();
  const next = stepped(
    listed.filter((lesion) => needsLook(lesion) || lesion === current),
    current,
    step,
  );
  if (next) choose(next);
}

function caption(seen, visit) {
  const status =
    seen.id !== null
      ? [fixed(seen.size, 1, " mm"), `id ${seen.id}`]
      : [seen.status ?? (seen.shown ? "not there" : "cannot tell")];
  const words = [...status, seen.excised && "excised after"].filter(Boolean).join(" · ");
  return make("figcaption", {}, SERIES && make("b", {}, visitTitle(visit)), make("div", { className: "note" }, words));
}

function showPortraits(lesion) {
  const visits = blinking ? shownVisits() : [...scene.visits.keys()];
  const details = { outline: control("outlines").checked };
  byId("blink").ariaPressed = String(blinking);
  byId("outlines").parentElement.hidden = !lesion.sightings.some((seen) => seen.crop?.outline.length);
  byId("portraits").classList.toggle("blinking", blinking);
  byId("portraits").replaceChildren(
    ...visits.map((visit) =>
      make("figure", {}, portrait(lesion, visit, details), caption(lesion.sightings[visit], visit)),
    ),
  );
}

function showNotes(lesion) {
  const editable = session ? placeOf(lesion).visit : null;
  const others = [...lesion.sightings.entries()].filter(([visit, seen]) => seen.note && visit !== editable);
  byId("notes").replaceChildren(
    ...others.map(([visit, seen]) => make("p", {}, SERIES && `${visitTitle(visit)}: `, seen.note)),
  );
  if (!session) return;
  if (document.activeElement !== byId("note")) control("note").value = lesion.sightings[editable].note;
  byId("confirm").ariaPressed = String(lesion.checked);
  byId("excised").ariaPressed = String(lesion.sightings[editable].excised);
  if (SERIES) control("part").disabled = sighted(lesion).length < 2;
}

function showChosen(lesion) {
  const waiting = listed.filter(needsLook).length;
  const none = state.lesions.some(needsLook) ? "None in this list" : "Nothing to check";
  Object.assign(byId("next"), {
    textContent: waiting ? `Next of ${waiting} to check` : none,
    disabled: !waiting,
    hidden: !SERIES,
  });
  byId("nothing").hidden = Boolean(lesion);
  byId("lesion").hidden = !lesion;
  if (!lesion) return;
  const { measures } = lesion;
  byId("name").textContent = [`Lesion ${lesion.label}`, lesion.site].filter(Boolean).join(", ");
  byId("verdict").replaceChildren(
    sign(lesion.state),
    lesion.kinds.join(", ") || stateName(lesion.state),
    lesion.checked ? " ✓" : "",
  );
  byId("verdict").className = `badge ${needsLook(lesion) ? "check" : lesion.checked ? "done" : ""}`;
  showPortraits(lesion);
  showNotes(lesion);
  byId("growth").replaceChildren(...sizeChart(lesion));
  byId("figures").replaceChildren(
    ...figures([
      ["Growth", growthOf(lesion)],
      ["Colour shift", fixed(lesion.colour_change, 1, " ΔE")],
      ["Confidence", SERIES && lesion.confidence !== null && percent(lesion.confidence)],
      ["Unlikeness", fixed(lesion.unlikeness, 1)],
      ["Longest", fixed(measures.longest_mm, 1, " mm")],
      ["Contrast", fixed(measures.contrast, 0, " ΔE")],
      ["Irregularity", fixed(measures.irregularity, 2)],
      ["Asymmetry", fixed(measures.asymmetry, 2)],
    ]),
  );
}

function showLegend() {
  const present = scene.states.filter((name) => state.lesions.some((lesion) => lesion.state === name));
  byId("legend").replaceChildren(
    ...present.map((name) => {
      const onchange = () => {
        hiddenStates.delete(name) || hiddenStates.add(name);
        showState();
      };
      return make(
        "label",
        {},
        make("input", { type: "checkbox", checked: !hiddenStates.has(name), onchange }),
        sign(name),
        stateName(name),
      );
    }),
  );
}

const markAt = ({ visit, point }) => ({
  scan: scene.visits[visit].identity,
  point: point.map((mm) => mm / scene.visits[visit].mm_per_unit),
});
const decision = (kind, at, other = null, text = "") => ({ kind, at: markAt(at), other: other && markAt(other), text });

// Make some decisions about a lesion, or take back all of their kind if it already `has` them.
function toggle(lesion, has, decisions) {
  const isOn = ({ scan, point }) =>
    sighted(lesion).some((visit) => {
      const own = markAt(placeOf(lesion, visit));
      return (
        own.scan === scan &&
        distance(own.point, point) * scene.visits[visit].mm_per_unit < Math.max(SAME_PLACE_MM, lesion.across / 2)
      );
    });
  return has
    ? edits.change((list) => list.filter((edit) => edit.kind !== decisions[0].kind || !isOn(edit.at)))
    : edits.add(...decisions);
}

function confirmLesion(lesion) {
  const places = sighted(lesion).map((visit) => placeOf(lesion, visit));
  toggle(
    lesion,
    lesion.checked,
    places.map((at, index) => decision("confirm", at, places[index - 1], scene.visits.at(-1).identity)),
  );
}

// Between the two visits on the screen if both have it, and else before its last sighting.
function partLesion(lesion) {
  const shown = shownVisits().filter((visit) => sighted(lesion).includes(visit));
  place = placeOf(lesion, new Set(shown).size > 1 ? Math.max(...shown) : undefined);
  edits.add(decision("part", place));
}

function joinTool(lesion) {
  const click = (hit, pane) => {
    if (!hit) return;
    const own = sighted(lesion).filter((visit) => visit !== pane.visit);
    if (!own.length) return complain("click it at another visit");
    const other = pane.lesionAt(
      hit,
      state.lesions.filter((one) => sighted(one).includes(pane.visit)),
    );
    place = placeOf(
      lesion,
      least(own, (visit) => Math.abs(visit - pane.visit)),
    );
    const at = other ? placeOf(other, pane.visit) : { visit: pane.visit, point: hit.point };
    edits.add(...(other ? [] : [decision("add", at)]), decision("join", at, place));
  };
  return { hint: `Click lesion ${lesion.label} at the other visit.`, click };
}

async function addLesion(hit, pane) {
  if (!hit) return;
  const at = { visit: pane.visit, point: hit.point };
  if (await edits.add(decision("add", at))) {
    place = at;
    choose(chosen(), false);
  }
}

function offerTools() {
  const withChosen = (action) => () => chosen() && action(chosen());
  toolButton("add", () => ({ hint: "Click the middle of the lesion.", click: addLesion }));
  toolButton("join", () => joinTool(chosen()));
  keys.a = () => byId("add").click();
  command("confirm", "c", withChosen(confirmLesion));
  command(
    "remove",
    "delete",
    withChosen((lesion) => edits.add(decision("remove", placeOf(lesion)))),
  );
  onPress("part", withChosen(partLesion));
  onPress(
    "excised",
    withChosen((lesion) =>
      toggle(lesion, lesion.sightings[placeOf(lesion).visit].excised, [decision("excised", placeOf(lesion))]),
    ),
  );
  byId("note").onchange = withChosen((lesion) =>
    edits.add(decision("note", placeOf(lesion), null, control("note").value)),
  );
}

function lead(leader) {
  if (control("together").checked)
    for (const pane of panes.filter((pane) => pane !== leader)) pane.follow(leader, state.lesions);
}

function wirePane(pane) {
  pane.view.onMove = () => lead(pane);
  pane.view.onOverlay = (context) => pane.drawChosen(context, chosen());
  pane.view.onClick = (hit) => (tool ? tool.click(hit, pane) : choose(pane.lesionAt(hit, state.lesions), false));
  if (scene.visits.every((visit) => visit.whole)) pane.view.showWhole = () => turnAll(1);
  pane.choice.onchange = async () => {
    await pane.show(pane.choice.selectedIndex);
    if (chosen()) pane.goTo(chosen());
    else lead(panes.find((other) => other !== pane));
    showState();
  };
}

// Whole, from the front (1) or from the back (-1).
function turnAll(way) {
  panes.forEach(({ view, visit }) =>
    view.fit(facing(vector(scene.visits[visit].front).multiplyScalar(way), vector(scene.visits[visit].top))),
  );
}

// Paper cannot be turned, so each scan's other side is printed beside it.
addEventListener("beforeprint", () => {
  const views = panes.map(({ view }) => view).filter((view) => !view.flat);
  const pictures = views.map((view) => view.snapshot(facing(view.axes[2].negate(), view.axes[1])));
  views.forEach((view, at) => view.element.after(make("div", { className: "view other-side" }, pictures[at])));
});
addEventListener("afterprint", () => document.querySelectorAll(".other-side").forEach((element) => element.remove()));

onShow(() => {
  const lesion = chosen();
  listed = listedLesions();
  showGallery(listed, shownVisits(), choose).forEach((element, own) => {
    element.ariaCurrent = own === lesion ? "true" : null;
  });
  showLegend();
  showChosen(lesion);
  for (const pane of panes) pane.mark(markedLesions().filter((own) => own !== lesion));
});
panes.forEach(wirePane);
document.querySelectorAll(".filters select, #markers, #outlines").forEach((field) => {
  field.addEventListener("change", showState);
});
byId("sides").hidden = scene.visits.every((visit) => visit.flat);
onPress("front", () => turnAll(1));
onPress("back", () => turnAll(-1));
command("next", "n", () => nextToCheck(1));
command("blink", "b", () => {
  blinking = SERIES && !blinking;
  showState();
});
keys.p = () => nextToCheck(-1);
keys.m = () => byId("markers").click();
keys.arrowdown = () => choose(stepped(listed, chosen(), 1));
keys.arrowup = () => choose(stepped(listed, chosen(), -1));
if (session) offerTools();
showState();
await Promise.all(panes.map((pane) => pane.show(pane.visit)));
if (SERIES && !scene.visits.every((visit) => visit.whole || visit.flat)) lead(panes[1]); // parts lie any way round
