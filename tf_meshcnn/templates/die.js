// A scan with its preparations: their finish lines, their measures and their insertion axes.

import { axisOf, centreOf, extentOf, middleOf, outwardsAt, pointsOf, tipOf } from "dies/geometry.js";
import { LEGENDS, labelMeasures, measureMarks } from "dies/measures.js";
import { showCase, showPreparation } from "dies/panel.js";
import { byId, control, leaveField } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, session, showState, state } from "shared/page.js";
import { paint, ribbon, solid, unpack, vector } from "shared/shapes.js";
import { dragLine, drawStroke, snapping, strokeTool } from "shared/strokes.js";
import { command, keys, tool, toolButton, useTool } from "shared/tools.js";
import { distance, least, stepped } from "shared/values.js";
import { facing, pill, View } from "shared/viewer.js";

const CLOSE_UP_MM = 7; // across the view, when it goes round the line
const TOOTH_MM = 7; // a click this near to a preparation's top chooses it
const FAR_MM_PER_PX = 0.06; // from farther off, preparations are named and their measures are not
export const view = new View(byId("view"), "The scan in 3D");
const shells = scene.shells.map(({ points, faces }) => solid(points, faces));
let serial = least(state.preparations, (one) => Number(one.sure)).serial;
let serials = state.preparations.map((one) => one.serial);

export const chosen = () => state.preparations.find((one) => one.serial === serial) ?? state.preparations[0];
const measure = () => control("show").value;
const isShown = (one) => view.surfaces.includes(shells[one.shell]);

// From the side of the first doubt. `rise` is 0 from level and 1 from above.
function overview(rise) {
  const one = chosen();
  const outwards = outwardsAt(one, one.doubtful.length ? middleOf(one, one.doubtful[0]) : 0);
  view.fit(facing(outwards.clone().lerp(axisOf(one), rise), axisOf(one).sub(outwards)), extentOf(one));
}

const wholeScan = () => view.fit(facing(vector(chosen().bridge_axis ?? chosen().stump_axis), outwardsAt(chosen(), 0)));

function goTo(row) {
  const one = chosen();
  control("tour").valueAsNumber = row / one.line.length;
  const rotation = facing(outwardsAt(one, row).lerp(axisOf(one), 0.62), axisOf(one));
  view.look(vector(one.line[row]), rotation, CLOSE_UP_MM / Math.min(view.width, view.height));
}

const goRound = (share) => goTo(Math.round((share + 1) * chosen().line.length) % chosen().line.length);
const lookAt = (point) => view.look(vector(point), view.rotation, (3 * TOOTH_MM) / Math.min(view.width, view.height));

function choose(one) {
  serial = one.serial;
  useTool(null);
  overview(0.65);
}

function paintShells() {
  const { base, preparation, slight, deep } = scene.colours;
  const blue = (shade) => slight.map((value, channel) => value + ((deep[channel] - value) * shade) / 255);
  const palette = Array.from({ length: 256 }, (_, shade) => (shade ? blue(shade) : preparation));
  shells.forEach((shell, index) => {
    const colours = new Map();
    for (const one of state.preparations.filter((own) => own.shell === index)) {
      const shades = one.shades[measure()] ? unpack(one.shades[measure()]) : [];
      for (const [at, vertex] of unpack(one.vertices).entries()) colours.set(vertex, palette[shades[at] ?? 0]);
    }
    paint(shell, (vertex) => colours.get(vertex) ?? base);
  });
}

function marksOf(one) {
  const axis = measure() === "bridge" && one.bridge_axis ? vector(one.bridge_axis) : axisOf(one);
  const above = (row) => [0.3, 2].map((up) => vector(one.line[row]).addScaledVector(axis, up).toArray());
  const marks = [
    ribbon([centreOf(one).toArray(), tipOf(one, axis)], "#009e73", 4),
    ...(one.blocked[measure()] ?? []).map((row) => ribbon(above(row), "#cc79a7", 5)),
    ...(one === chosen() ? measureMarks(one, measure()) : []),
  ];
  const line = [
    ribbon(one.line, "#0b4fd0", 2.5, true),
    ...one.chosen.map((stretch) => ribbon(pointsOf(one, stretch), "#56b4e9", 4)),
    ...one.doubtful.map((stretch) => ribbon(pointsOf(one, stretch), "#d55e00", 5)),
  ];
  return control("line").checked ? [...marks, ...line] : marks;
}

// Only what the chosen preparation has can be shown.
function offerMeasures(one) {
  const lacking = { bridge: !one.bridge_axis, clearance: !one.least_at };
  for (const option of byId("show").querySelectorAll("option")) option.disabled = Boolean(lacking[option.value]);
  if (lacking[measure()]) control("show").value = "undercut";
  byId("legend").textContent = LEGENDS[measure()];
  byId("scale").hidden = !one.shades[measure()];
  byId("opposing-label").hidden = !one.opposing.length;
  byId("alone-label").hidden = shells.length - one.opposing.length < 2;
}

// A die can be taken out of its cast, whose gum may hide the line.
function isWanted(one, shell) {
  if (one.opposing.includes(shell)) return control("opposing").checked;
  return shell === one.shell || !control("alone").checked;
}

// The keys act on the chosen preparation, so the view goes along when an edit or an Undo chooses another.
function followEdit() {
  const added = state.preparations.find((one) => !serials.includes(one.serial));
  serials = state.preparations.map((one) => one.serial);
  if (!added && serials.includes(serial)) return;
  serial = (added ?? chosen()).serial;
  overview(0.65);
}

onShow(() => {
  followEdit();
  const one = chosen();
  offerMeasures(one);
  view.surfaces = shells.filter((_, index) => isWanted(one, index));
  paintShells();
  view.setMarks(state.preparations.filter(isShown).flatMap(marksOf));
  showCase(one, choose, lookAt);
  showPreparation(one, (stretch) => goTo(middleOf(one, stretch)));
});

function labelDoubts(context, one) {
  one.doubtful.forEach((stretch, index) => {
    const row = middleOf(one, stretch);
    const beside = vector(one.line[row]).addScaledVector(outwardsAt(one, row).sub(axisOf(one)), 18 * view.mmPerPx);
    if (outwardsAt(one, row).add(axisOf(one)).dot(view.axes[2]) > 0)
      pill(context, index + 1, ...view.project(beside.toArray()), "#c23600", "#fff");
  });
}

view.onOverlay = (context) => {
  const far = view.mmPerPx > FAR_MM_PER_PX;
  for (const one of state.preparations.filter((own) => isShown(own) && (far || own !== chosen())))
    pill(context, one.number ?? one.label, ...view.project(tipOf(one)), ...(one.sure ? [] : ["#c23600", "#fff"]));
  for (const point of state.possible) pill(context, "Prepared?", ...view.project(point), "#c23600", "#fff");
  if (!far) {
    labelMeasures(view, context, chosen(), measure());
    labelDoubts(context, chosen());
  }
  drawStroke(view, context);
};
view.onClick = (hit) => {
  if (tool) return tool.click(hit);
  const nearest = hit && least(state.preparations, (one) => distance(one.top, hit.point));
  if (nearest && nearest !== chosen() && distance(nearest.top, hit.point) < TOOTH_MM) choose(nearest);
};
for (const id of ["line", "show", "alone", "opposing"]) byId(id).onchange = showState;
byId("tour").oninput = () => goRound(control("tour").valueAsNumber);
keys.arrowright = () => goRound(control("tour").valueAsNumber + 0.04);
keys.arrowleft = () => goRound(control("tour").valueAsNumber - 0.04);
keys.arrowdown = () => choose(stepped(state.preparations, chosen(), 1));
keys.arrowup = () => choose(stepped(state.preparations, chosen(), -1));
keys.i = () => byId("alone").click();
command("whole", "o", wholeScan);
command("above", "t", () => overview(1));
command("side", "s", () => overview(0.1));

function offerEdits() {
  const edit = (kind, more = {}) => edits.add({ kind, serial: chosen().serial, ...more });
  const along = (kind) => (points) => edit(kind, { points, snap: snapping() });
  const tools = {
    redraw: () => strokeTool(view, "Click along the new stretch, starting and ending on the line.", 2, along("redraw")),
    draw: () => strokeTool(view, "Click once round the preparation, along its line.", 5, along("draw"), true),
    add: () => ({ hint: "Click on the preparation.", click: (hit) => hit && edit("add", { points: [hit.point] }) }),
  };
  for (const [id, begin] of Object.entries(tools)) {
    toolButton(id, begin);
    keys[{ redraw: "r", draw: "d", add: "a" }[id]] = () => byId(id).click();
  }
  command("confirm", "c", () => edit("confirm"));
  command("restore", "b", () => edit("restore"));
  command("restore-all", "g", () => edit("restore all"));
  command("remove", "delete", () => edit("remove"));
  keys.n = () => {
    control("number").focus();
    control("number").select();
  };
  byId("number").onchange = leaveField;
  edits.watch(
    control("number"),
    () => `number ${chosen().serial}`,
    (text) => ({ kind: "number", serial: chosen().serial, number: Number(text) || text.trim() || null }),
  );
  dragLine(view, () => control("line").checked && chosen().line, along("drag"));
}

if (session) offerEdits();
showState();
view.showWhole = () => overview(0.65);
if (state.preparations.length + state.possible.length > 1) wholeScan();
else view.showWhole();
