// The printout for a patient's file: what needs a look, where each lesion is, and a table of the rest.

import { filtersInForce, listedLesions } from "gallery.js";
import { historyOf, isFollowedCloseUp } from "history.js";
import {
  ASSUMED,
  growthOf,
  needsLook,
  notesOf,
  SERIES,
  sighted,
  sizeOrLack,
  stateName,
  verdictOf,
  visitInFull,
  visitTitle,
} from "lesions.js";
import { overviews, visitOnPaper } from "overview.js";
import { loadSurfaces } from "panes.js";
import { portrait, sign, sizeChart } from "portraits.js";
import { byId, control, make } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, state } from "shared/page.js";

/** @import { Lesion } from "lesions.js" */

const NAMES = ["patient", "reviewer"];
const BLANK = "________________"; // to fill in by hand
const QUIET = ["stable", "baseline", "unseen"]; // the states that get a row, and no pictures
const TABLES_ACROSS = 3;
const MOST_ROWS = 44; // of one table, so that a row of them fits a page

/** @type {(a: Lesion, b: Lesion) => number} */
const byNumber = (a, b) => a.label.localeCompare(b.label, undefined, { numeric: true });

function runningHead() {
  const fact = (name, value) => make("span", {}, `${name}: `, make("b", {}, value));
  const filters = filtersInForce();
  return [
    fact("Patient", control("patient").value || BLANK),
    fact(SERIES ? "Visits" : "Visit", [...scene.visits.keys()].map(visitTitle).join(", ")),
    fact("Reviewer", control("reviewer").value || BLANK),
    fact("Printed", new Date().toLocaleDateString("sv")), // Swedish dates are ISO 8601's
    filters.length > 0 && make("span", { className: "flag" }, `Filtered: ${filters.join("; ")}`),
    edits?.unsaved && make("span", { className: "flag" }, "With edits that are not saved"),
  ].filter(Boolean);
}

/** @param {Lesion[]} listed */
function opening(listed) {
  const waiting = state.lesions.filter(needsLook).length;
  const hidden = state.lesions.length - listed.length;
  const hiddenWaiting = waiting - listed.filter(needsLook).length;
  const present = scene.states.filter((name) => listed.some((lesion) => lesion.state === name));
  return [
    make("h1", {}, document.title),
    make("p", {}, `${state.summary}.`, SERIES && ` Needing a look: ${waiting}.`),
    hidden > 0 &&
      make(
        "p",
        { className: "flag" },
        `The filter leaves out ${hidden} lesions, of which ${hiddenWaiting} need a look.`,
      ),
    SERIES && make("p", {}, `Visits: ${[...scene.visits.keys()].map(visitInFull).join("; ")}.`),
    scene.visits.some(({ remarks }) => /blurred|dark/.test(remarks.join())) &&
      make("p", { className: "flag" }, "A blurred or dark picture can hide a change."),
    ...scene.visits
      .flatMap(({ pictures }) => (pictures.length > 1 ? pictures : []))
      .map(({ name, remark }) => remark && make("p", { className: "flag" }, `${name} is ${remark}.`)),
    scene.visits.some(({ scaled }) => !scaled) && make("p", {}, "A picture without a scale gives no sizes."),
    listed.some(({ sightings }) => sightings.some(({ regions }) => regions.length)) &&
      make("p", {}, "A blue line is a lesion's outline, and dashed yellow shows where it has changed."),
    make("p", { className: "row" }, ...present.map((name) => make("span", {}, sign(name), stateName(name)))),
  ];
}

/**
 * With its first picture and its latest, and the one before that. A close-up has all, and its measures over time.
 * @param {Lesion} lesion
 */
function entry(lesion) {
  const first = Math.max(0, sighted(lesion)[0] - 1);
  const last = scene.visits.length - 1;
  const visits = [...new Set([first, Math.max(first, last - 1), sighted(lesion).at(-1), last])].sort((a, b) => a - b);
  const picture = (visit) =>
    make(
      "figure",
      {},
      portrait(lesion, visit, { outline: true }),
      make("figcaption", {}, visitTitle(visit), make("br"), make("b", {}, sizeOrLack(lesion.sightings[visit]))),
    );
  const facts = [
    lesion.site,
    lesion.ratio && `Diameter ${growthOf(lesion)}`,
    lesion.not_compared && `${lesion.state === "not compared" ? "" : "Not compared: "}${lesion.not_compared}`,
    lesion.assumed ? ASSUMED : lesion.state === "uncertain" && "Its match between the visits is not sure",
    lesion.checked && "Confirmed ✓",
    ...notesOf(lesion),
  ];
  const words = make(
    "div",
    {},
    make("p", {}, sign(lesion.state), make("b", {}, `Lesion ${lesion.label}`)),
    make("p", { className: needsLook(lesion) ? "flag" : "" }, verdictOf(lesion)),
    ...facts.filter(Boolean).map((fact) => make("p", {}, fact)),
  );
  if (!isFollowedCloseUp(lesion)) return make("div", { className: "entry" }, ...visits.map(picture), words);
  const figures = make(
    "div",
    { className: "figures-over-time" },
    ...historyOf(lesion),
    make("div", {}, ...sizeChart(lesion)),
  );
  const all = make("div", { className: "all-visits" }, ...[...scene.visits.keys()].map(picture));
  return make("div", { className: "entry close-up" }, words, all, figures);
}

/** @param {Lesion[]} lesions */
function table(lesions) {
  const sited = state.lesions.some(({ site }) => site);
  const sized = state.lesions.some(({ size }) => size);
  const sizes = (lesion) => {
    const own = lesion.sightings.filter(({ size }) => size).map(({ size }) => size.toFixed(1));
    return own.length > 1 ? `${own[0]} → ${own.at(-1)}` : own[0];
  };
  /** @type {[string, boolean, (lesion: Lesion) => string][]} */
  const all = [
    ["No.", true, (lesion) => lesion.label + (lesion.checked ? " ✓" : "")],
    ["Site", sited, (lesion) => lesion.site],
    ["mm", sized, sizes],
    ["Growth", !sized && lesions.some(({ ratio }) => ratio), growthOf],
  ];
  const columns = all.filter(([, wanted]) => wanted);
  const row = (lesion) => make("tr", {}, ...columns.map(([, , cell]) => make("td", {}, cell(lesion))));
  const head = make("tr", {}, ...columns.map(([title]) => make("th", {}, title)));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...lesions.map(row)));
}

/** @type {<Item>(items: Item[], size: number) => Item[][]} */
const chunks = (items, size) =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));

/** @param {Lesion[]} lesions */
function tables(lesions) {
  const across = state.lesions.some(({ site }) => site) ? TABLES_ACROSS : 2 * TABLES_ACROSS;
  return chunks(lesions.toSorted(byNumber), across * MOST_ROWS).map((own) => {
    const row = make("div", { className: "tables" }, ...chunks(own, Math.ceil(own.length / across)).map(table));
    row.style.gridTemplateColumns = `repeat(${across}, 1fr)`;
    return row;
  });
}

/**
 * Its title stays on one page with its first part.
 * @type {(title: string, content: HTMLElement[]) => HTMLElement[]}
 */
const section = (title, [first, ...rest]) =>
  first ? [make("div", { className: "together" }, make("h2", {}, title), first), ...rest] : [];

function compose() {
  const listed = listedLesions();
  const entries = (lesions) =>
    chunks(lesions.map(entry), scene.visits.length > 2 ? 1 : 2).map((own) =>
      make("div", { className: "entries" }, ...own),
    );
  const waiting = listed.filter(needsLook);
  const noted = (lesion) =>
    !QUIET.includes(lesion.state) || lesion.kinds.length || notesOf(lesion).length || isFollowedCloseUp(lesion);
  const others = listed.filter((lesion) => !needsLook(lesion) && noted(lesion));
  const titles = {
    stable: "Stable",
    baseline: SERIES ? "Seen once, on skin that no earlier visit shows; not compared" : "Lesions",
    unseen: "Not shown by the latest visit; not compared",
  };
  const rest = QUIET.flatMap((name) => {
    const own = listed.filter((lesion) => lesion.state === name && !noted(lesion));
    return section(`${titles[name]}: ${own.length}`, tables(own));
  });
  byId("running-head").replaceChildren(...runningHead());
  byId("pages").replaceChildren(
    ...opening(listed).filter(Boolean),
    ...section(`Needs a look: ${waiting.length}`, entries(waiting)),
    ...section(`Confirmed, excised, close up or with a note: ${others.length}`, entries(others)),
    ...section("Where they are", overviews(listed)),
    ...rest,
  );
}

/** Printing cannot wait for anything, so the skin that it needs is made ready before. */
const load = () => Promise.all([...new Set(state.lesions.map(visitOnPaper))].map(loadSurfaces));

/** In a report, the names can be typed in for one printout. Under review they are edits. */
export function offerPrintout() {
  const showNames = () => {
    for (const name of NAMES) {
      const text = edits?.typed(name)?.text ?? state[name];
      if (control(name).value !== text) control(name).value = text;
    }
  };
  for (const name of NAMES) {
    edits?.watch(
      control(name),
      () => name,
      (text) => ({ kind: name, text }),
    );
  }
  showNames();
  if (edits) onShow(showNames);
  onShow(load);
  addEventListener("beforeprint", compose);
  return load();
}
