// An arch with its chart and its table. Edits name teeth by the numbers on the screen; teeth/results/editor.py applies them.

import { byId, control, figures, make } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, session, showState, state } from "shared/page.js";
import { paint, ribbon, solid, unpack, vector } from "shared/shapes.js";
import { dragLine, drawStroke, snapping, strokeTool } from "shared/strokes.js";
import { command, keys, tool, toolButton, useTool } from "shared/tools.js";
import { capitalised, fixed, percent, stepped } from "shared/values.js";
import { facing, pill, View } from "shared/viewer.js";
import { numberPlaces } from "teeth/numbers.js";

const TOOL_KEYS = { r: "renumber", d: "redraw", s: "split", m: "merge", a: "add", l: "outline" };
const IVORY = [242, 234, 214];
/** @type {[title: string, key: string, digits?: number][]} */
const COLUMNS = [
  ["FDI", "number", 0],
  ["Tooth", "name"],
  ["Width", "mesiodistal_mm", 1],
  ["Depth", "buccolingual_mm", 1],
  ["Height", "crown_height_mm", 1],
  ["Area", "area_mm2", 0],
  ["Margin", "margin_length_mm", 1],
  ["Sure", "confidence"],
];
export const view = new View(byId("view"), "The arch in 3D");
const surfaces = scene.parts.map((part) => solid(scene.points, part.faces));
let shownParts = [scene.parts[0]];
let chosenNumber = null;
let sorting = null;
let labels;
let painted = {};

const chosen = () => state.teeth.find((tooth) => tooth.number === chosenNumber);
export const toothAt = (hit) => hit && state.teeth.find((tooth) => tooth.number === labels[hit.vertex]);
const isShown = (tooth) => shownParts.some((part) => part.jaw === tooth.jaw);
const verdictOf = (tooth) => (tooth.doubtful ? "check" : tooth.corrected ? "corrected" : "found");
const detailOf = (tooth) =>
  tooth.doubtful
    ? `check ${tooth.doubts.join(" and ")}`
    : tooth.corrected
      ? `${tooth.chosen.join(" and ")} confirmed`
      : "found";
const sureness = (tooth) => (tooth.chosen.length > 1 ? "✓" : percent(tooth.confidence));

// From where a part is seen: above its cusps, as on a chart, or from a side with the teeth as they stand in the mouth.
function sideView(side) {
  const [{ jaw, right, front, cusps }] = shownParts;
  const head = vector(cusps).multiplyScalar(jaw === "upper" ? -1 : 1);
  if (side === "Occlusal") return facing(vector(cusps), vector(front).multiplyScalar(jaw === "lower" ? -1 : 1));
  const back = { Front: vector(front), Right: vector(right), Left: vector(right).negate() }[side];
  return facing(back.addScaledVector(vector(cusps), shownParts.length > 1 ? 0 : 0.1), head);
}

function showParts(parts) {
  shownParts = parts;
  view.surfaces = parts.map((part) => surfaces[scene.parts.indexOf(part)]);
  view.home = sideView(parts.length > 1 ? "Front" : "Occlusal");
  view.fit();
}

function choose(tooth, turnTo = false) {
  chosenNumber = tooth?.number ?? null;
  if (tooth && !isShown(tooth)) showParts(scene.parts.filter((part) => part.jaw === tooth.jaw));
  if (tooth && turnTo) view.look(vector(tooth.centre), view.rotation, 34 / Math.min(view.width, view.height));
  showState();
}

function paintSurfaces() {
  const wanted = { labels: state.labels, colours: control("colours").checked };
  if (wanted.labels === painted.labels && wanted.colours === painted.colours) return;
  painted = wanted;
  labels = unpack(state.labels);
  const colourOfLabel = (label) => (label && scene.jaw && !wanted.colours ? IVORY : scene.colours[label % 10]);
  for (const surface of surfaces) paint(surface, (vertex) => colourOfLabel(labels[vertex]));
}

function showMargins() {
  const outlined = control("margins").checked
    ? state.teeth.filter((tooth) => isShown(tooth) && tooth.curve.length)
    : [];
  view.setMarks(
    outlined.map((tooth) =>
      tooth === chosen()
        ? ribbon(tooth.curve, "#0b63d6", 3.5, true)
        : ribbon(tooth.curve, tooth.doubtful ? "#c23600" : "#39424f", tooth.doubtful ? 2.5 : 1.4, true),
    ),
  );
}

export function shownNumbers() {
  const teeth = control("numbers").checked ? state.teeth.filter(isShown) : [];
  return numberPlaces(teeth, view.axes[2], vector(shownParts[0].cusps), chosen());
}

function drawNumbers(context) {
  for (const { tooth, point } of shownNumbers()) {
    const colours = tooth === chosen() ? ["#0b5cad", "#fff"] : tooth.doubtful ? ["#c23600", "#fff"] : [];
    pill(context, `${tooth.number}${tooth.doubtful ? "?" : ""}`, ...view.project(point), ...colours);
  }
  for (const centre of state.unnumbered) pill(context, "no number", ...view.project(centre), "#c23600", "#fff");
}

function chartButton(number, tooth) {
  const onclick = () => {
    if (tool?.number) tool.number(number);
    else if (tooth) choose(tooth, true);
    else if (session) useTool({ ...crownTool(number), button: byId("add") });
  };
  const verdict = tooth ? verdictOf(tooth) : "absent";
  const className = tooth?.doubtful ? "doubtful" : verdict;
  const button = make(
    "button",
    { className, onclick, ariaCurrent: String(number === chosenNumber) },
    number,
    " ",
    make("small", {}, verdict),
  );
  if (tooth) button.style.background = `rgb(${scene.colours[number % 10]})`;
  return button;
}

// A row of sixteen places for each jaw. While a number is being picked, milk teeth have a row of their own.
function showChart() {
  const withNumber = (number) => state.teeth.find((tooth) => tooth.number === number);
  const picking = Boolean(tool?.number);
  const rows = scene.chart.flatMap((places) =>
    picking
      ? [places.map(([, milk]) => milk), places.map(([permanent]) => permanent)]
      : [places.map(([permanent, milk]) => (withNumber(milk) ? milk : permanent))],
  );
  byId("chart").classList.toggle("numbering", picking);
  byId("chart").replaceChildren(
    make(
      "div",
      { className: "row spread note" },
      make("span", {}, "Patient's right"),
      make("span", {}, "Patient's left"),
    ),
    ...rows.map((row) =>
      make(
        "div",
        { className: "jaw" },
        ...row.map((number) => (number ? chartButton(number, withNumber(number)) : make("span"))),
      ),
    ),
  );
}

function cell(tooth, column) {
  const [, key, digits] = column;
  if (key === "name") return make("td", { className: "print-only" }, tooth.name);
  if (key === "confidence")
    return make("td", { className: tooth.doubtful ? "number flag" : "number" }, sureness(tooth));
  if (key === "number") return make("td", {}, make("b", {}, tooth.number));
  return make("td", { className: "number" }, tooth.partial && "~", fixed(tooth[key], digits));
}

function showTable() {
  const { tHead, tBodies } = /** @type {HTMLTableElement} */ (byId("teeth"));
  tHead.rows[0].replaceChildren(
    ...COLUMNS.map(([title, key]) => {
      const own = sorting?.key === key ? sorting.sign : 0;
      const onclick = () => {
        sorting = { key, sign: -own || 1 };
        showTable();
      };
      const className = { name: "print-only", number: "" }[key] ?? "number";
      return make(
        "th",
        { className, ariaSort: ["descending", null, "ascending"][own + 1] },
        make("button", { onclick }, title),
      );
    }),
  );
  const teeth = sorting
    ? [...state.teeth].sort((a, b) => sorting.sign * (a[sorting.key] - b[sorting.key]))
    : state.teeth;
  tBodies[0].replaceChildren(
    ...teeth.map((tooth) =>
      make(
        "tr",
        { tabIndex: -1, ariaSelected: String(tooth === chosen()), onclick: () => choose(tooth, true) },
        ...COLUMNS.map((column) => cell(tooth, column)),
      ),
    ),
  );
}

function showChosen() {
  const tooth = chosen();
  const doubtful = state.teeth.filter((own) => own.doubtful).length;
  const size = (key, digits = 1, unit = " mm") => (tooth ? fixed(tooth[key], digits, unit) : "–");
  byId("name").textContent = tooth ? `${tooth.number}, ${tooth.name}` : "Choose a tooth";
  byId("verdict").textContent = tooth ? detailOf(tooth) : doubtful ? `${doubtful} to check` : "none to check";
  byId("verdict").className = `badge ${(tooth ? tooth.doubtful : doubtful) ? "check" : "done"}`;
  byId("figures").replaceChildren(
    ...figures([
      ["Mesiodistal", size("mesiodistal_mm")],
      ["Buccolingual", size("buccolingual_mm")],
      ["Crown height", size("crown_height_mm")],
      ["Area", size("area_mm2", 0, " mm²")],
      ["Margin", size("margin_length_mm")],
      ["Confidence", tooth ? sureness(tooth) : "–"],
    ]),
  );
  byId("remark").textContent = !tooth
    ? "Click one, or step with ← and →."
    : tooth.partial
      ? "It is not whole, or is of an unusual shape, so its sizes are uncertain."
      : session
        ? "Drag its blue margin to move a stretch of it."
        : "";
  control("next").disabled = !doubtful;
  for (const button of document.querySelectorAll(".needs-tooth")) button.toggleAttribute("disabled", !tooth);
}

// Edit the chosen tooth, or add one. Afterwards the tooth called `number` is the chosen one.
async function edit(kind, more = {}) {
  if (kind !== "add" && !("tooth" in more) && !chosen()) return;
  if (await edits.add({ kind, tooth: chosenNumber, snap: snapping(), ...more })) {
    choose(state.teeth.find((tooth) => tooth.number === (more.number ?? more.tooth ?? chosenNumber)));
  }
}

function showJawOf(number) {
  const part = scene.parts[scene.chart.findIndex((places) => places.flat().includes(number))];
  if (!shownParts.includes(part)) showParts([part]);
}

function crownTool(number) {
  showJawOf(number);
  return {
    hint: `Click the middle of the crown of tooth ${number}.`,
    click: (hit) => hit && edit("add", { number, points: [hit.point] }),
  };
}

function outlineTool(number) {
  showJawOf(number);
  const hint = `Click about eight points round tooth ${number}, along its gum line.`;
  return strokeTool(view, hint, 3, (points) => edit("add", { number, points }), true);
}

function offerTools() {
  const stroke = (kind, hint) => () => strokeTool(view, hint, 2, (points) => edit(kind, { points }));
  toolButton("renumber", () => ({
    hint: `Click the correct number for ${chosenNumber} in the chart.`,
    number: (number) => edit("renumber", { number }),
  }));
  toolButton("redraw", stroke("redraw", "Click along the new stretch, starting and ending on the blue margin."));
  toolButton("split", stroke("split", "Click across the tooth, from its margin on one side to the other."));
  toolButton("merge", () => ({
    hint: `Click the tooth that is a part of ${chosenNumber}.`,
    click: (hit) => toothAt(hit) && edit("merge", { other: toothAt(hit).number }),
  }));
  for (const [id, next] of Object.entries({ add: crownTool, outline: outlineTool })) {
    toolButton(id, () => ({
      hint: "Click the new tooth's number in the chart.",
      number: (number) => useTool({ ...next(number), button: byId(id) }),
    }));
  }
  for (const [key, id] of Object.entries(TOOL_KEYS)) keys[key] = () => byId(id).click();
  command("restore", "b", () =>
    chosen()
      ? edit("restore")
      : useTool({
          hint: "Click the number of the tooth that is to be as the model found it.",
          number: (number) => edit("restore", { tooth: number }),
          button: byId("restore"),
        }),
  );
  command("restore-all", "x", () => edit("restore", { tooth: null }));
  command("confirm", "c", () => edit("confirm", { part: "number" }));
  command("confirm-outline", "o", () => edit("confirm", { part: "outline" }));
  command("remove", "delete", () => edit("remove"));
  dragLine(
    view,
    () => control("margins").checked && chosen()?.curve,
    (points) => edit("redraw", { points }),
  );
}

onShow(() => {
  paintSurfaces();
  showMargins();
  if (!scene.jaw) return;
  showChart();
  showTable();
  showChosen();
});
view.onOverlay = (context) => {
  drawNumbers(context);
  drawStroke(view, context);
};
view.onClick = (hit) => (tool ? tool.click?.(hit) : choose(toothAt(hit)));
byId("sides").append(
  ...["Occlusal", "Front", "Right", "Left"].map((side) =>
    make("button", { onclick: () => view.fit(sideView(side)) }, side),
  ),
);
byId("jaws").hidden = scene.parts.length < 2;
byId("jaws").append(
  ...[...scene.parts.map((part) => [capitalised(part.jaw ?? ""), [part]]), ["Both", scene.parts]].map(([name, parts]) =>
    make(
      "button",
      {
        onclick: () => {
          showParts(parts);
          showState();
        },
      },
      name,
    ),
  ),
);
["colours", "margins", "numbers"].forEach((id) => {
  byId(id).onchange = showState;
});
keys.arrowright = () => choose(stepped(state.teeth, chosen(), 1), true);
keys.arrowleft = () => choose(stepped(state.teeth, chosen(), -1), true);
command("next", "n", () =>
  choose(
    stepped(
      state.teeth.filter((tooth) => tooth.doubtful),
      chosen(),
      1,
    ),
    true,
  ),
);
if (session) offerTools();
showParts(shownParts);
showState();
