// The list of lesions, with its orders and filters.

import { growthOf, needsLook, SERIES } from "lesions.js";
import { portrait, sign } from "portraits.js";
import { byId, make } from "shared/dom.js";
import { scene, state } from "shared/page.js";
import { fixed } from "shared/values.js";

const largestFirst = (measure) => (a, b) => (measure(b) ?? -1) - (measure(a) ?? -1);
const byText = (key) => (a, b) => a[key].localeCompare(b[key], undefined, { numeric: true });
const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const has = (key) => state.lesions.some((lesion) => lesion[key]);
let cards = new Map(); // by their content, since making hundreds anew at each edit would be slow

// For each list, its choices by name. The first leaves the lesions as they come. A list with no other is hidden.
function galleryChoices() {
  const where = (condition, entries) => (condition ? entries : []);
  const unlike = state.lesions
    .map((lesion) => lesion.unlikeness)
    .filter(Boolean)
    .sort((a, b) => b - a);
  return {
    sort: [
      ["priority", () => 0],
      ...where(SERIES, [["status", (a, b) => scene.states.indexOf(a.state) - scene.states.indexOf(b.state)]]),
      ...where(has("ratio"), [["change", largestFirst((lesion) => lesion.ratio && Math.abs(Math.log(lesion.ratio)))]]),
      ...where(has("size"), [["size", largestFirst((lesion) => lesion.size)]]),
      ...where(has("site"), [["site", byText("site")]]),
      ...where(unlike.length, [["unlikeness", largestFirst((lesion) => lesion.unlikeness)]]),
      ["number", byText("label")],
    ],
    status: [
      ["any", () => true],
      ...where(SERIES, [
        ["needs a look", needsLook],
        ...scene.states.map((name) => [name, (lesion) => lesion.state === name]),
      ]),
      ["confirmed", (lesion) => lesion.checked],
      ["with a note", (lesion) => lesion.sightings.some((seen) => seen.note)],
    ],
    change: [
      ["any", () => true],
      ...distinct(state.lesions.flatMap((lesion) => lesion.kinds)).map((kind) => [
        kind,
        (lesion) => lesion.kinds.includes(kind),
      ]),
    ],
    size: [
      ["any", () => true],
      ...where(
        has("size"),
        [2, 3, 5, 10].map((mm) => [`from ${mm} mm`, (lesion) => lesion.size >= mm]),
      ),
    ],
    site: [
      ["any", () => true],
      ...distinct(state.lesions.map((lesion) => lesion.site)).map((site) => [site, (lesion) => lesion.site === site]),
    ],
    unlike: [
      ["any", () => true],
      ...[5, 10, 25]
        .filter((count) => count < unlike.length)
        .map((count) => [`top ${count}`, (lesion) => lesion.unlikeness >= unlike[count - 1]]),
    ],
  };
}

// Bring the lists up to date, and return the lesions that they leave, in order.
export function listedLesions() {
  const { sort, ...filters } = Object.fromEntries(
    Object.entries(galleryChoices()).map(([id, choices]) => {
      const list = /** @type {HTMLSelectElement} */ (byId(id));
      const names = choices.map((choice) => choice[0]);
      if (names.join() !== [...list.options].map((option) => option.value).join()) {
        list.replaceChildren(...names.map((name) => new Option(name, name, false, name === list.value)));
      }
      list.parentElement.hidden = names.length < 2;
      return [id, choices[list.selectedIndex][1]];
    }),
  );
  return state.lesions.filter((lesion) => Object.values(filters).every((keeps) => keeps(lesion))).sort(sort);
}

/** The filters that leave lesions out, in words. */
export const filtersInForce = () =>
  [...document.querySelectorAll(".filters select:not(#sort)")]
    .map((list) => /** @type {HTMLSelectElement} */ (list))
    .filter((list) => list.selectedIndex > 0)
    .map((list) => `${list.parentElement.firstChild.textContent.toLowerCase()} ${list.value}`);

function card(lesion, visits) {
  const change = lesion.state === "changed" ? growthOf(lesion) : "";
  return make(
    "div",
    { className: "card" },
    ...visits.map((visit) => portrait(lesion, visit)),
    make(
      "div",
      {},
      make(
        "p",
        {},
        sign(lesion.state),
        make("b", {}, lesion.label),
        SERIES && ` ${lesion.state}`,
        lesion.checked && " ✓",
      ),
      make("p", { className: "note" }, [fixed(lesion.size, 1, " mm"), change, lesion.site].filter(Boolean).join(" · ")),
      ...lesion.sightings
        .filter((seen) => seen.note)
        .map((seen) => make("p", { className: "note written" }, seen.note)),
    ),
  );
}

// Returns each lesion's card.
export function showGallery(lesions, visits, choose) {
  const kept = new Map();
  const own = lesions.map((lesion) => {
    const seen = lesion.sightings.map(({ point, note, crop }) => [point, note, crop?.jpeg.length]);
    const key = JSON.stringify([lesion.label, lesion.state, lesion.checked, lesion.size, lesion.ratio, seen, visits]);
    kept.set(key, cards.get(key) ?? card(lesion, visits));
    return Object.assign(kept.get(key), { onclick: () => choose(lesion) });
  });
  cards = kept;
  const gallery = byId("gallery");
  if (own.length !== gallery.children.length || own.some((element, at) => element !== gallery.children[at]))
    gallery.replaceChildren(...own);
  byId("count").textContent =
    lesions.length === state.lesions.length
      ? `All ${lesions.length} lesions`
      : `${lesions.length} of ${state.lesions.length} lesions`;
  return new Map(lesions.map((lesion, at) => [lesion, own[at]]));
}
