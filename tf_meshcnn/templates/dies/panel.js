// The figures and lists beside the view.

import { middleOf } from "dies/geometry.js";
import { byId, control, figures, make } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { state } from "shared/page.js";
import { capitalised, fixed, percent } from "shared/values.js";

/** @type {Record<string, string>} */
const BITE_DOUBTS = {
  unproven: "No tooth nearby touches the antagonist. The clearance holds only if the scans are in the bite.",
  sunk: "The teeth nearby pass through the antagonist, so the scans are not in the bite. Export them again.",
  incomplete: "The antagonist has a hole or ends over this stump. The clearance may be less than this.",
};

const number = (text) => make("td", { className: "number" }, text);
const button = (text, onclick, settings = {}) => make("button", { onclick, ...settings }, text);
const tool = (text, edit) => edits && button(text, () => edits.add(edit), { className: "screen-only" });
const fill = (id, rows) =>
  byId(id)
    .querySelector("tbody")
    .replaceChildren(...rows.map((cells) => make("tr", {}, ...cells)));

function verdict(one) {
  const text = !one.sure ? "check" : !one.corrected ? "found" : "corrected";
  return make("span", { className: `badge ${one.sure ? "done" : "check"}` }, text);
}

function allRound({ median, least, most, measured }, digits, unit) {
  if (median === null) return "Unknown\nno wall to measure";
  const part = measured < 0.9 ? `, on ${Math.round(100 * measured)}% of the way` : "";
  return `${fixed(median, digits, unit)}\n${fixed(least, digits)} to ${fixed(most, digits)}${part}`;
}

// A row of the printout, which can draw only one preparation.
function inBrief(one) {
  const values = [
    fixed(one.convergence_deg.median, 0, "°"),
    fixed(one.shoulder_mm.median, 2, " mm"),
    fixed(one.height_mm, 1, " mm"),
    fixed(one.clearance_mm, 2, one.bite in BITE_DOUBTS ? ` mm, bite ${one.bite}` : " mm"),
    fixed(one.undercut_mm2, 1, " mm²"),
  ];
  return [make("td", {}, capitalised(one.label)), ...values.map((value) => number(value || "unknown"))];
}

export function showCase(chosen, choose, lookAt) {
  const found = state.preparations.map((one) => [
    make(
      "td",
      {},
      button(capitalised(one.label), () => choose(one), { ariaPressed: String(one === chosen) }),
    ),
    number(percent(one.confidence)),
    make("td", {}, verdict(one)),
  ]);
  const possible = state.possible.map((point) => [
    make(
      "td",
      {},
      button("May be prepared", () => lookAt(point)),
    ),
    make(
      "td",
      {},
      tool("Add", { kind: "add", points: [point] }),
      tool("Dismiss", { kind: "dismiss", points: [point] }),
    ),
    make("td", {}, make("span", { className: "badge check" }, "check")),
  ]);
  fill("preparations", [...found, ...possible]);
  byId("preparations").hidden = found.length + possible.length < 2;
  fill("all", state.preparations.map(inBrief));
  byId("all").hidden = state.preparations.length < 2;
  if (edits) control("restore-all").disabled = !state.removed && !state.preparations.some((one) => one.restorable);
}

function showBridge(one) {
  const bridge = state.bridges.find(({ preparations }) => one.name in preparations);
  byId("bridge").hidden = !bridge;
  const members = state.preparations.filter(({ name }) => bridge && name in bridge.preparations);
  fill(
    "bridge",
    members.map(({ name, label }) => {
      const { tilt_deg, undercut_mm2, blocked_mm } = bridge.preparations[name];
      const values = [
        fixed(tilt_deg, 1, "°"),
        fixed(undercut_mm2, 1, " mm²"),
        fixed(blocked_mm, 2, " mm") || "unknown",
      ];
      return [make("td", {}, capitalised(label)), ...values.map(number)];
    }),
  );
}

export function showPreparation(one, goToStretch) {
  byId("label").textContent = state.preparations.length > 1 || one.number ? capitalised(one.label) : "Finish line";
  byId("verdict").replaceChildren(verdict(one));
  byId("figures").replaceChildren(
    ...figures([
      ["Length", fixed(one.length_mm, 1, " mm")],
      ["Confidence", percent(one.confidence)],
      ["Convergence", allRound(one.convergence_deg, 0, "°")],
      ["Shoulder", allRound(one.shoulder_mm, 2, " mm")],
      [
        "Height",
        one.height_mm === null
          ? "Unknown\nits top was not scanned"
          : `${fixed(one.height_mm, 1, " mm")}\nlowest wall ${fixed(one.wall_height_mm.least, 1)}`,
      ],
      ["Clearance", fixed(one.clearance_mm, 2, " mm") || "Unknown\nno antagonist over it"],
      ["Undercut", fixed(one.undercut_mm2, 1, " mm²")],
      ["Path blocked", fixed(one.blocked_mm, 2, " mm") || "Unknown\nnothing scanned beside it"],
    ]),
  );
  Object.assign(byId("bite"), {
    hidden: !(one.bite in BITE_DOUBTS),
    textContent: BITE_DOUBTS[one.bite] ?? "",
  });
  byId("axis").textContent = one.insertion_axis.map((value) => value.toFixed(3)).join(", ");
  byId("no-doubt").hidden = one.doubtful.length > 0;
  byId("doubts").hidden = !one.doubtful.length;
  fill(
    "doubts",
    one.doubtful.map((stretch, index) => [
      make(
        "td",
        {},
        button(index + 1, () => goToStretch(stretch)),
      ),
      number(fixed(stretch.length_mm, 1)),
      number(percent(stretch.risk)),
      make(
        "td",
        {},
        tool("Confirm", { kind: "confirm", serial: one.serial, points: [one.line[middleOf(one, stretch)]] }),
      ),
    ]),
  );
  const peaks = one.risks.map((risk, row) => `${row / one.risks.length},${1 - Math.sqrt(risk)}`);
  byId("risks").setAttribute("points", ["0,1", ...peaks, "1,1"].join(" "));
  showBridge(one);
  if (!edits) return;
  control("number").value = (edits.typed(`number ${one.serial}`) ?? one).number ?? "";
  control("restore").disabled = !one.corrected;
}
