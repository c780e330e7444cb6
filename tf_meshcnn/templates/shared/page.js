// The page's data, as `Page` in pages.py gives it.

import { byId, keepingFocus } from "shared/dom.js";

const data = JSON.parse(byId("data").textContent);

/** What no correction changes. */
export const scene = data.scene;
/** What the server gave for saving. A report has none. */
export const session = data.session;
/** What a correction may change. Each edit replaces it as a whole. */
export let state = data.state;

/** @type {(() => void)[]} */
const drawers = [];

/**
 * Have `draw` called after each edit, each change of tool and each `showState`.
 * @param {() => void} draw
 */
export const onShow = (draw) => drawers.push(draw);

export function showState() {
  keepingFocus(() => {
    for (const draw of drawers) draw();
  });
}

/** @param {object} next */
export function setState(next) {
  state = next;
  showState();
}
