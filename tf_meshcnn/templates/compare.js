// A comparison: it plays each jaw from visit to visit, and prints a sheet for each.

import { marginsOf, numberAt, sideView, surfaceOf } from "compare/arch.js";
import { chartOf, FIGURES, figuresNamed, frameOf, isBeyond, nameOf, notesOf, toothIn, written } from "compare/chart.js";
import { plotOf } from "compare/plots.js";
import { byId, control, make } from "shared/dom.js";
import { onShow, scene, showState } from "shared/page.js";
import { vector } from "shared/shapes.js";
import { command, keys } from "shared/tools.js";
import { capitalised, stepped } from "shared/values.js";
import { pill, View } from "shared/viewer.js";

const MS_PER_VISIT = 1800;
const LONGEST_PLAY_MS = 9000;
const LABEL_MM = { inwards: 9, down: 8, outwards: 4 };
const PICTURE_PX = { width: 520, height: 400 }; // on paper
const PLOTTED = figuresNamed("moved_mm", "wear_mm", "recession_mm");
const CHARTED = figuresNamed("moved_mm", "turned_deg", "recession_mm", "wear_mm", "gain_mm");
const CHARTED_IF_FOUND = figuresNamed("lingual_recession_mm", "greatest_recession_mm");
const SIDES = ["Oblique", "Occlusal", "Front", "Right", "Left"];
export const view = new View(byId("view"), "The arch in 3D, at the chosen time");
let jaw = scene.jaws[0];
let time = jaw.visits.length - 1; // in visits, from 0
let chosenKey;
let playing = 0;

const lastVisit = () => jaw.visits.length - 1;
const shownVisit = () => jaw.visits[Math.ceil(time)];
// The first visit has no figures of its own, so the chart stays on the next.
const chartedVisit = () => jaw.visits[Math.max(1, Math.ceil(time))];
const numberIn = (visit, key) => (visit === jaw.visits[0] ? key : toothIn(visit, key)?.later);

function showArch() {
  const visit = shownVisit();
  const share = 1 - (Math.ceil(time) - time);
  view.surfaces = [surfaceOf(visit, share, numberIn(visit, chosenKey))];
  view.setMarks(share === 1 ? marginsOf(visit) : []);
  Object.assign(control("time"), { max: lastVisit(), value: time });
  byId("when").textContent = share === 1 ? nameOf(visit) : `to ${nameOf(visit)}`;
}

function setTime(next) {
  const charted = chartedVisit();
  time = next;
  if (charted === chartedVisit()) showArch();
  else showState();
}

function stop() {
  cancelAnimationFrame(playing);
  playing = 0;
  byId("play").textContent = "Play";
}

function play() {
  const msPerVisit = Math.min(MS_PER_VISIT, LONGEST_PLAY_MS / lastVisit());
  const began = performance.now() - (time < lastVisit() ? time : 0) * msPerVisit;
  const advance = () => {
    playing = requestAnimationFrame(advance);
    setTime(Math.min(lastVisit(), (performance.now() - began) / msPerVisit));
    if (time === lastVisit()) stop();
  };
  byId("play").textContent = "Pause";
  advance();
}

function choose(key) {
  chosenKey = key;
  showState();
}

function showJaw(next) {
  jaw = next;
  time = lastVisit();
  choose(undefined);
  view.home = sideView(jaw, SIDES[0]);
  view.fit();
}

// Each number stands on the gum, where it hides none of the colours: within the arch, as seen from above.
function drawNumbers(context) {
  const back = view.axes[2];
  const fromAbove = back.z > 0.8;
  for (const { key, number, centre } of control("numbers").checked ? jaw.chart : []) {
    const outwards = vector([centre[0], Math.max(centre[1], 0), 0]).normalize();
    const isHidden = !fromAbove && back.dot(outwards) < 0.2;
    if (isHidden || !(numberIn(shownVisit(), key) > 0)) continue;
    const place = vector(centre).addScaledVector(outwards, fromAbove ? -LABEL_MM.inwards : LABEL_MM.outwards);
    place.z -= fromAbove ? 0 : LABEL_MM.down;
    pill(context, String(number), ...view.project(place.toArray()), ...(key === chosenKey ? ["#0b5cad", "#fff"] : []));
  }
}

function showChosen() {
  const tooth = toothIn(chartedVisit(), chosenKey);
  const named = jaw.chart.find(({ key }) => key === chosenKey);
  const figure = ({ column, title, unit, digits }) => {
    const reading = tooth.figures[column];
    const noise = reading && make("small", {}, ` ±${written(reading[1], digits)}`);
    const className = reading && isBeyond(reading) ? "beyond" : "";
    const value = make("dd", { className }, reading ? written(reading[0], digits) : "–", noise);
    return make("div", {}, make("dt", {}, `${title}, ${unit}`), value);
  };
  byId("name").textContent = named ? `${named.number}, ${named.name}` : "Choose a tooth";
  byId("verdict").hidden = !tooth;
  byId("verdict").textContent = tooth?.findings.join(", ") || tooth?.status || "";
  byId("remark").replaceChildren(...(tooth ? [capitalised(tooth.note)] : notesOf(chartedVisit())));
  byId("figures").replaceChildren(...(tooth?.status === "compared" ? FIGURES.map(figure) : []));
}

function showFigures() {
  const receded = jaw.visits.flatMap((visit) => visit.teeth).filter((tooth) => tooth.findings.includes("receded"));
  const elsewhere = receded.some(({ figures }) => !(figures.recession_mm && isBeyond(figures.recession_mm)));
  const figures = FIGURES.filter((own) => CHARTED.includes(own) || (elsewhere && CHARTED_IF_FOUND.includes(own)));
  byId("chart").replaceChildren(chartOf(jaw, chartedVisit(), { figures, chosen: chosenKey, choose }));
  byId("frame").replaceChildren(frameOf(chartedVisit()));
  byId("plots").replaceChildren(...PLOTTED.map((figure) => plotOf(jaw, figure, chosenKey)));
  const button = (own) =>
    make("button", { onclick: () => showJaw(own), ariaPressed: String(own === jaw) }, capitalised(own.name));
  byId("jaws").replaceChildren(...(scene.jaws.length > 1 ? scene.jaws.map(button) : []));
}

// The last visit's chart, under its pictures, and what every visit's frame rests on.
function sheet() {
  const visit = jaw.visits.at(-1);
  const pictures = ["Occlusal", "Front"].map((side) => view.snapshot(sideView(jaw, side)));
  return make(
    "section",
    { className: "sheet" },
    make("h2", {}, `${capitalised(jaw.name)} jaw, from ${nameOf(jaw.visits[0])} to ${nameOf(visit)}`),
    make("div", { className: "pictures" }, ...pictures),
    chartOf(jaw, visit, { figures: FIGURES, noises: CHARTED.slice(0, 4) }),
    ...notesOf(visit),
    make("div", { className: "plots" }, ...PLOTTED.map((figure) => plotOf(jaw, figure))),
    ...jaw.visits.slice(1).map(frameOf),
  );
}

function preparePrint() {
  const before = { jaw, time, chosenKey };
  stop();
  const { style } = view.element;
  Object.assign(style, { flex: "none", width: `${PICTURE_PX.width}px`, height: `${PICTURE_PX.height}px` });
  const sheets = scene.jaws.map((own) => {
    [jaw, time, chosenKey] = [own, own.visits.length - 1, undefined];
    showArch();
    return sheet();
  });
  view.element.removeAttribute("style");
  byId("sheets").replaceChildren(...sheets);
  ({ jaw, time, chosenKey } = before);
  showState();
}

view.onOverlay = drawNumbers;
view.onClick = (hit) => {
  const number = hit && numberAt(shownVisit(), hit.vertex);
  choose(jaw.chart.find(({ key }) => number && numberIn(shownVisit(), key) === number)?.key);
};
byId("sides").append(...SIDES.map((side) => make("button", { onclick: () => view.fit(sideView(jaw, side)) }, side)));
byId("numbers").onchange = () => view.redrawOverlay();
byId("time").oninput = () => {
  stop();
  setTime(Number(control("time").value));
};
// The slider comes to rest on a visit, since only those were measured.
byId("time").onchange = () => setTime(Math.round(time));
byId("time").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  stop();
  setTime(Math.max(0, Math.min(lastVisit(), Math.round(time) + step)));
};
command("play", "p", () => (playing ? stop() : play()));
keys.n = () =>
  choose(
    stepped(
      jaw.chart.map(({ key }) => key),
      chosenKey,
      1,
    ),
  );
addEventListener("beforeprint", preparePrint);
onShow(showArch);
onShow(showFigures);
onShow(showChosen);
showJaw(jaw);
