// A die with its finish line, its undercuts and its insertion axis.

import { byId, control, figures, make, onPress } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, scene, session, showState, state } from "shared/page.js";
import { paint, ribbon, solid, unpack, vector } from "shared/shapes.js";
import { dragLine, drawStroke, snapping, strokeTool } from "shared/strokes.js";
import { command, keys, tool, toolButton } from "shared/tools.js";
import { fixed, percent } from "shared/values.js";
import { facing, pill, View } from "shared/viewer.js";

const CLOSE_UP_MM = 7; // across the view, when it goes round the line
export const view = new View(byId("view"), "The die in 3D");
const surface = solid(scene.points, scene.faces);

const axis = () => vector(state.insertion_axis);
const centre = () =>
  state.line.reduce((sum, point) => sum.add(vector(point)), vector([0, 0, 0])).divideScalar(state.line.length);
const outwardsAt = (row) => vector(state.line[row]).sub(centre()).projectOnPlane(axis()).normalize();
const pointsOf = ({ first, last }) =>
  first <= last ? state.line.slice(first, last + 1) : [...state.line.slice(first), ...state.line.slice(0, last + 1)];
const middleOf = (stretch) => (stretch.first + (pointsOf(stretch).length >> 1)) % state.line.length;
const tip = () =>
  centre()
    .addScaledVector(axis(), state.height_mm + 2)
    .toArray();

// The preparation with a little of its base, from the side of the first doubt. `rise` is 0 from level and 1 from above.
function overview(rise) {
  const outwards = outwardsAt(state.doubtful.length ? middleOf(state.doubtful[0]) : 0);
  const rotation = facing(outwards.clone().lerp(axis(), rise), axis().sub(outwards));
  const middle = centre();
  const skirt = state.line.map((point) => vector(point).lerp(middle, -0.3).addScaledVector(axis(), -1.5).toArray());
  const top = state.line.map((point) =>
    vector(point).lerp(middle, 0.3).addScaledVector(axis(), state.height_mm).toArray(),
  );
  view.fit(rotation, [...skirt, ...top, tip()]);
}

function goTo(row) {
  control("tour").valueAsNumber = row / state.line.length;
  view.look(
    vector(state.line[row]),
    facing(outwardsAt(row).lerp(axis(), 0.42), axis()),
    CLOSE_UP_MM / Math.min(view.width, view.height),
  );
}

const goRound = (share) => goTo(Math.round((share + 1) * state.line.length) % state.line.length);

function paintDie() {
  const { base, preparation, slight, deep } = scene.colours;
  const undercut = (shade) => slight.map((value, channel) => value + ((deep[channel] - value) * shade) / 255);
  const palette = Array.from({ length: 256 }, (_, shade) =>
    shade === 0 ? base : shade > 1 && control("undercut").checked ? undercut(shade) : preparation,
  );
  const shades = unpack(state.shades);
  paint(surface, (vertex) => palette[shades[vertex]]);
}

function showFacts() {
  byId("verdict").textContent = !state.sure ? "check" : state.corrected ? "corrected" : "found";
  byId("verdict").className = `badge ${state.sure ? "done" : "check"}`;
  byId("figures").replaceChildren(
    ...figures([
      ["Length", fixed(state.length_mm, 1, " mm")],
      ["Confidence", percent(state.confidence)],
      ["Height", fixed(state.height_mm, 1, " mm")],
      ["Area above", fixed(state.area_mm2, 1, " mm²")],
      ["Undercut", fixed(state.undercut_mm2, 1, " mm²")],
    ]),
  );
  byId("axis").textContent = state.insertion_axis.map((value) => value.toFixed(3)).join(", ");
  byId("no-doubt").hidden = state.doubtful.length > 0;
  byId("doubts").hidden = !state.doubtful.length;
  byId("doubts")
    .querySelector("tbody")
    .replaceChildren(
      ...state.doubtful.map((stretch, index) =>
        make(
          "tr",
          { tabIndex: -1, onclick: () => goTo(middleOf(stretch)) },
          make("td", {}, make("button", {}, index + 1)),
          make("td", { className: "number" }, fixed(stretch.length_mm, 1)),
          make("td", { className: "number" }, percent(stretch.risk)),
        ),
      ),
    );
  byId("risks").setAttribute(
    "points",
    ["0,1", ...state.risks.map((risk, row) => `${row / state.risks.length},${1 - Math.sqrt(risk)}`), "1,1"].join(" "),
  );
}

onShow(() => {
  const line = [
    ribbon(state.line, "#0b4fd0", 2.5, true),
    ...state.doubtful.map((stretch) => ribbon(pointsOf(stretch), "#d55e00", 5)),
  ];
  paintDie();
  view.setMarks([ribbon([centre().toArray(), tip()], "#009e73", 4), ...(control("line").checked ? line : [])]);
  showFacts();
});
view.surfaces = [surface];
view.onOverlay = (context) => {
  state.doubtful.forEach((stretch, index) => {
    const row = middleOf(stretch);
    const beside = vector(state.line[row]).addScaledVector(outwardsAt(row).sub(axis()), 18 * view.mmPerPx);
    if (outwardsAt(row).add(axis()).dot(view.axes[2]) > 0)
      pill(context, index + 1, ...view.project(beside.toArray()), "#c23600", "#fff");
  });
  drawStroke(view, context);
};
view.onClick = (hit) => tool?.click(hit);
["line", "undercut"].forEach((id) => {
  byId(id).onchange = showState;
});
byId("tour").oninput = () => goRound(control("tour").valueAsNumber);
keys.arrowright = () => goRound(control("tour").valueAsNumber + 0.04);
keys.arrowleft = () => goRound(control("tour").valueAsNumber - 0.04);
onPress("above", () => overview(1));
onPress("side", () => overview(0.1));
if (session) {
  const redraw = (points) => edits.add({ kind: "redraw", points, snap: snapping() });
  toolButton("redraw", () =>
    strokeTool(view, "Click along the new stretch, starting and ending on the line.", 2, redraw),
  );
  command("confirm", "c", () => edits.add({ kind: "confirm" }));
  dragLine(view, () => control("line").checked && state.line, redraw);
}
view.showWhole = () => overview(0.5);
view.showWhole();
showState();
