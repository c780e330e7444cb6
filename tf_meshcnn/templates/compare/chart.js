// A visit's figures as a dental chart, and in words what they rest on.

import { make } from "shared/dom.js";
import { capitalised } from "shared/values.js";

/** @typedef {{column: string, title: string, unit: string, digits: number, loss: boolean}} Figure */
/** @type {(column: string, title: string, unit?: string, digits?: number) => Figure} */
const figure = (column, title, unit = "mm", digits = 2) => ({
  column,
  title,
  unit,
  digits,
  loss: /wear|recession/.test(column),
});
export const FIGURES = [
  figure("moved_mm", "Moved"),
  figure("mesial_mm", "Mesial"),
  figure("buccal_mm", "Buccal"),
  figure("vertical_mm", "Vertical"),
  figure("turned_deg", "Turned", "°", 1),
  figure("tip_deg", "Tip", "°", 1),
  figure("torque_deg", "Torque", "°", 1),
  figure("rotation_deg", "Rotation", "°", 1),
  figure("recession_mm", "Recession", "mm", 1),
  figure("lingual_recession_mm", "Lingual rec.", "mm", 1),
  figure("greatest_recession_mm", "Greatest rec.", "mm", 1),
  figure("wear_mm", "Wear"),
  figure("wear_mm3", "Wear", "mm³", 1),
  figure("gain_mm", "Gain"),
  figure("gain_mm3", "Gain", "mm³", 1),
];

export const figuresNamed = (...columns) => columns.map((name) => FIGURES.find(({ column }) => column === name));
export const toothIn = (visit, key) => visit.teeth.find((tooth) => tooth.key === key);
export const isBeyond = ([value, noise]) => Math.abs(value) > noise;
export const nameOf = (visit) => visit.date ?? visit.name;
export const written = (value, digits) => (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−");

function cell(tooth, { column, digits, loss }) {
  const reading = tooth?.figures[column];
  if (!reading) return make("td", { title: tooth?.note ?? "" }, "–");
  const className = isBeyond(reading) ? `beyond ${loss && reading[0] > 0 ? "loss" : ""}` : "";
  return make("td", { className, title: `Noise ${written(reading[1], digits)}` }, written(reading[0], digits));
}

function noiseCell(tooth, { column, digits }) {
  const reading = tooth?.figures[column];
  return make("td", {}, reading ? `±${written(reading[1], digits)}` : "–");
}

/**
 * A column for each tooth, from the patient's right.
 * @param {any} jaw
 * @param {any} visit
 * @param {{figures: Figure[], noises?: Figure[], chosen?: number, choose?: (key: number) => unknown}} shown
 */
export function chartOf(jaw, visit, { figures, noises = [], chosen, choose }) {
  const row = (title, cellOf) =>
    make("tr", {}, make("th", { scope: "row" }, title), ...jaw.chart.map(({ key }) => cellOf(toothIn(visit, key))));
  const heads = jaw.chart.map(({ key, number, name }) =>
    make(
      "th",
      { ariaCurrent: String(key === chosen) },
      make("button", { title: name, onclick: () => choose?.(key) }, number),
    ),
  );
  const word = (tooth) => (tooth?.status === "compared" ? "" : (tooth?.status ?? ""));
  return make(
    "table",
    { className: "chart" },
    make("thead", {}, make("tr", {}, make("th", {}, "Right to left"), ...heads)),
    make(
      "tbody",
      {},
      visit.teeth.some(word) && row("", (tooth) => make("td", { className: "word", title: word(tooth) }, word(tooth))),
      ...figures.map((own) => row(`${own.title}, ${own.unit}`, (tooth) => cell(tooth, own))),
      ...noises.map((own) => row(`Noise: ${own.title.toLowerCase()}`, (tooth) => noiseCell(tooth, own))),
    ),
  );
}

/** What the visit was superimposed on, and how certain that is. */
export function frameOf(visit) {
  const badge = make("span", { className: `badge ${visit.doubt ? "check" : "done"}` });
  badge.append(visit.doubt ? "Frame not certain" : "Frame certain");
  return make(
    "p",
    {},
    badge,
    ` ${nameOf(visit)} is superimposed on ${visit.basis}. `,
    visit.doubt && make("span", { className: "flag" }, `${capitalised(visit.doubt)}. `),
    `Its crowns fit the first scan's to ${written(visit.noise_mm, 3)} mm.`,
  );
}

/** The teeth's notes, with those that say the same taken together. */
export function notesOf(visit) {
  const numbers = new Map();
  for (const { key, note, status } of visit.teeth.filter((tooth) => tooth.note)) {
    const text = status === "compared" ? note : `${status}; ${note}`;
    numbers.set(text, [...(numbers.get(text) ?? []), Math.abs(key)]);
  }
  return [...numbers].map(([text, own]) => make("p", { className: "note" }, `${own.join(", ")}: ${text}.`));
}
