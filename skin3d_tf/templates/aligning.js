// Align two photographs by hand, on two or three places that a person can recognise in both.

import { markAt, pictureAt, pictures } from "lesions.js";
import { panes } from "panes.js";
import { byId, complain, make } from "shared/dom.js";
import { edits } from "shared/edits.js";
import { onShow, state } from "shared/page.js";
import { keys, toolButton } from "shared/tools.js";
import { pill } from "shared/viewer.js";

/** @import { Pane } from "panes.js" */
/** @import { Hit } from "shared/viewer.js" */

const FEWEST = 2;
const MOST = 3;
const CROSS_PX = 9;
const HINT =
  "Click a place that you recognise, and then the same place in the other picture. Do that for two or three.";

function alignTool() {
  /** @type {{visit: number, capture: number, point: number[]}[]} Their order within each picture pairs them. */
  const clicks = [];
  const byPicture = () =>
    [...new Set(clicks.map(({ capture }) => capture))].map((own) => clicks.filter(({ capture }) => capture === own));
  const redraw = () => {
    const pairs = Math.min(...[0, 1].map((side) => byPicture()[side]?.length ?? 0));
    const enough = `${pairs} places are paired. Press Apply${pairs < MOST ? ", or add a third off their line" : ""}.`;
    byId("hint-text").textContent = pairs < FEWEST ? HINT : enough;
    complain("");
    for (const { view } of panes) view.redrawOverlay();
  };
  return {
    hint: HINT,
    /** @type {(hit: Hit | undefined, pane: Pane) => unknown} */
    click(hit, { visit }) {
      if (!hit) return;
      const { capture } = pictureAt(visit, hit.point);
      const own = clicks.filter((other) => other.capture === capture);
      if (!own.length && byPicture().length === 2) return complain("that is a third picture; align two at a time");
      if (own.length === MOST) return complain("this picture has its three points; Backspace takes the last one back");
      clicks.push({ visit, capture, point: hit.point });
      redraw();
    },
    back() {
      clicks.pop();
      redraw();
    },
    finish() {
      const [first = [], second = []] = byPicture().map((own) => own.map(({ visit, point }) => markAt(visit, point)));
      if (first.length < FEWEST || first.length !== second.length)
        return complain("click the same two or three places in each of two pictures first");
      const [[at, other], ...further] = first.map((mark, place) => [mark, second[place]]);
      return edits.add({ kind: "align", at, other, further });
    },
    /** @type {(pane: Pane, context: CanvasRenderingContext2D) => void} */
    draw({ view, visit }, context) {
      for (const own of byPicture().filter(([first]) => first.visit === visit))
        own.forEach(({ point }, place) => drawPoint(context, view.project(point), place + 1));
    },
  };
}

/** @type {(context: CanvasRenderingContext2D, pixel: number[], number: number) => void} */
function drawPoint(context, [x, y], number) {
  const cross = new Path2D(`M${x - CROSS_PX} ${y}h${2 * CROSS_PX}M${x} ${y - CROSS_PX}v${2 * CROSS_PX}`);
  Object.assign(context, { strokeStyle: "#1c2430", lineWidth: 3.5 }).stroke(cross);
  Object.assign(context, { strokeStyle: "#ffd23f", lineWidth: 1.5 }).stroke(cross);
  pill(context, String(number), x + 2 * CROSS_PX, y - 2 * CROSS_PX);
}

function showAlignments() {
  byId("alignments").replaceChildren(
    ...state.alignments.map(({ captures, at, other }) => {
      const names = captures.map((capture) => pictures.get(capture).name).join(" and ");
      const takeBack = make("button", { onclick: () => edits.add({ kind: "unalign", at, other }) }, "Take back");
      return make("p", { className: "note" }, `Your points align ${names}. `, takeBack);
    }),
  );
  byId("unaligned").hidden = !state.unaligned.length;
  byId("unaligned").textContent =
    `Not aligned with any other picture: ${state.unaligned.map((capture) => pictures.get(capture).name).join(", ")}. ` +
    "Where two show the same skin, press Align.";
}

export function offerAligning() {
  if (!byId("align")) return;
  toolButton("align", alignTool);
  keys.l = () => byId("align").click();
  onShow(showAlignments);
}
