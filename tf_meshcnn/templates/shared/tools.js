// The tool in hand, which takes over clicks, and the keys.

import { byId, complain, onPress } from "shared/dom.js";
import { showState } from "shared/page.js";

/**
 * @typedef {object} ToolBasics
 * @property {string} hint What the person is to do.
 * @property {(hit: import("shared/viewer.js").Hit | undefined, where?: any) => unknown} [click]
 * @property {() => unknown} [finish] Enter, or Apply.
 * @property {() => unknown} [back] Backspace.
 * @property {HTMLElement} [button] It looks pressed while the tool is in hand.
 *
 * @typedef {ToolBasics & Record<string, any>} Tool
 */

/** @type {Tool | null} */
export let tool = null;

/** @type {Record<string, () => unknown>} What a key does, by its lower-case name. */
export const keys = {};

/** @param {Tool | null} next */
export function useTool(next) {
  tool?.button?.setAttribute("aria-pressed", "false");
  tool = next;
  tool?.button?.setAttribute("aria-pressed", "true");
  document.body.classList.toggle("using-tool", Boolean(tool));
  byId("hint").hidden = !tool;
  byId("hint-text").textContent = tool?.hint ?? "";
  byId("finish").hidden = !tool?.finish;
  if (tool) complain("");
  showState();
}

/**
 * Make a button start a tool, or put it away again. A report has no such buttons.
 * @param {string} id
 * @param {() => Tool} begin
 */
export function toolButton(id, begin) {
  const button = byId(id);
  onPress(id, () => {
    useTool(tool?.button === button ? null : { ...begin(), button });
    button.blur(); // or Enter would press it again
  });
}

/**
 * Give a button and a key the same action.
 * @param {string} id
 * @param {string} key
 * @param {() => unknown} action
 */
export function command(id, key, action) {
  onPress(id, action);
  keys[key] = action;
}

function keyAction({ key, ctrlKey, metaKey, shiftKey, altKey, target }) {
  const name = key.toLowerCase();
  const typing = target.matches("textarea, select");
  if (ctrlKey || metaKey) return typing && name !== "s" ? null : keys[`ctrl+${shiftKey ? "shift+" : ""}${name}`];
  if (typing || altKey) return null;
  if (tool) return { escape: () => useTool(null), enter: tool.finish, backspace: tool.back }[name];
  return keys[name];
}

addEventListener("keydown", (event) => {
  const action = keyAction(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// A list that was used with the mouse gives the keys back.
addEventListener("pointerdown", ({ target }) => {
  if (target instanceof HTMLSelectElement) target.addEventListener("change", () => target.blur(), { once: true });
});
onPress("finish", () => tool.finish());
onPress("cancel", () => useTool(null));
onPress("trouble", () => complain(""));
onPress("print", () => print());
