// Ties the views, the list and the chosen lesion together.

import { choose, chosen, keepPlace, nextToCheck, step } from "choice.js";
import { offerTools } from "deciding.js";
import { blink, showDetails } from "details.js";
import { listedLesions, showGallery } from "gallery.js";
import { SERIES, stateName } from "lesions.js";
import { panes, shownVisits } from "panes.js";
import { sign } from "portraits.js";
import { offerPrintout } from "printout.js";
import { byId, control, make, onPress } from "shared/dom.js";
import { onShow, scene, session, showState, state } from "shared/page.js";
import { vector } from "shared/shapes.js";
import { drawStroke } from "shared/strokes.js";
import { command, keys, tool } from "shared/tools.js";
import { facing } from "shared/viewer.js";

/** @import { Pane } from "panes.js" */

const hiddenStates = new Set();

function showLegend() {
  const present = scene.states.filter((name) => state.lesions.some((lesion) => lesion.state === name));
  byId("legend").replaceChildren(
    ...present.map((name) => {
      const onchange = () => {
        hiddenStates.delete(name) || hiddenStates.add(name);
        showState();
      };
      const box = make("input", { type: "checkbox", checked: !hiddenStates.has(name), onchange });
      return make("label", {}, box, sign(name), stateName(name));
    }),
  );
}

/** @param {Pane} leader */
function lead(leader) {
  if (!control("together").checked) return;
  for (const pane of panes) if (pane !== leader) pane.follow(leader, state.lesions);
}

/** @param {1 | -1} way Whole, from the front or from the back. */
function turnAll(way) {
  for (const { view, visit } of panes)
    view.fit(facing(vector(scene.visits[visit].front).multiplyScalar(way), vector(scene.visits[visit].top)));
}

/** @param {Pane} pane */
function wire(pane) {
  pane.view.onMove = () => lead(pane);
  pane.view.onOverlay = (context) => {
    pane.drawCaptions(context);
    pane.drawChosen(context, chosen());
    if (tool?.drawnIn?.() === pane) drawStroke(pane.view, context);
    tool?.draw?.(pane, context);
  };
  pane.view.onClick = (hit) => (tool ? tool.click(hit, pane) : choose(pane.lesionAt(hit, state.lesions), false));
  if (scene.visits.every((visit) => visit.whole)) pane.view.showWhole = () => turnAll(1);
  pane.choice.onchange = async () => {
    await pane.show(pane.choice.selectedIndex);
    if (chosen()) pane.goTo(chosen());
    else lead(panes.find((other) => other !== pane));
    showState();
  };
}

onShow(() => {
  const lesion = chosen();
  const listed = listedLesions();
  const marked = control("markers").checked ? listed.filter((own) => !hiddenStates.has(own.state)) : [];
  keepPlace(listed);
  for (const [own, card] of showGallery(listed, shownVisits(), choose))
    card.ariaCurrent = own === lesion ? "true" : null;
  showLegend();
  showDetails(lesion, listed);
  for (const pane of panes) pane.mark(marked.filter((own) => own !== lesion));
});
panes.forEach(wire);
for (const field of document.querySelectorAll(".filters select, #markers, #outlines"))
  field.addEventListener("change", showState);
byId("sides").hidden = scene.visits.every((visit) => visit.flat);
onPress("front", () => turnAll(1));
onPress("back", () => turnAll(-1));
command("next", "n", () => nextToCheck(1));
command("blink", "b", blink);
keys.p = () => nextToCheck(-1);
keys.m = () => byId("markers").click();
keys.arrowdown = () => step(1);
keys.arrowup = () => step(-1);
if (session) offerTools();
const printable = offerPrintout();
showState();
await Promise.all(panes.map((pane) => pane.show(pane.visit)));
if (SERIES && !scene.visits.every((visit) => visit.whole || visit.flat)) lead(panes[1]); // parts lie any way round
await printable;
