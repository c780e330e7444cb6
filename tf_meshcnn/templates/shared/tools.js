// The tool in hand, which takes over clicks, and the keys.

import { byId, complain, leaveField, notify, onPress, tell } from "shared/dom.js";
import { showState } from "shared/page.js";
import { stepped } from "shared/values.js";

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

let repeat = false;
/** Whether what is being acted on is the second half of a double click on a button, or a key that is held down. */
export const isRepeat = () => repeat;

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
  onPress(id, () => repeat || useTool(tool?.button === button ? null : { ...begin(), button }));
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

// The keyboard steers the view that has the focus. This goes to the first, and from one to the next.
function toNextView() {
  const views = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".view > canvas[tabindex]")]);
  const current = views.find((view) => view === document.activeElement);
  stepped(views, current, 1)?.focus();
}

/** @param {KeyboardEvent} event */
function keyAction(event) {
  const name = event.key.toLowerCase();
  const target = /** @type {HTMLElement} */ (event.target);
  const typing = target.matches("textarea, select, input[type=text]");
  const altGraph = event.getModifierState("AltGraph") || (event.ctrlKey && event.altKey); // for [ and ] on many keyboards
  if ((event.ctrlKey || event.metaKey) && !altGraph)
    return typing && name !== "s" ? null : keys[`ctrl+${event.shiftKey ? "shift+" : ""}${name}`];
  if (name === "escape") return tool && !typing ? () => useTool(null) : leaveField;
  if (typing || (event.altKey && /^([a-z]|arrow)/.test(name))) return null;
  if (name === "v") return toNextView;
  if (!tool) return keys[name];
  const onAnotherButton = target.matches("button, a") && target !== tool.button;
  return { enter: onAnotherButton ? null : tool.finish, backspace: tool.back }[name];
}

/**
 * @param {Event} event
 * @param {boolean} again
 */
function noteInput(event, again) {
  repeat = again;
  if (!again && event.type !== "click") tell("");
}

addEventListener("pointerdown", (event) => noteInput(event, false), { capture: true });
addEventListener("keydown", (event) => noteInput(event, event.repeat), { capture: true });
addEventListener("click", (event) => event.detail && noteInput(event, event.detail > 1), { capture: true });
addEventListener("keydown", (event) => {
  const action = !event.defaultPrevented && keyAction(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// A list that was used with the mouse gives the keys back.
addEventListener("pointerdown", ({ target }) => {
  if (target instanceof HTMLSelectElement) target.addEventListener("change", () => target.blur(), { once: true });
});
keys.w = () => byId("to-worklist")?.click();
keys["["] = () => byId("to-previous")?.click();
keys["]"] = () => byId("to-next")?.click();
onPress("dismiss", () => notify([]));
onPress("finish", () => tool?.finish());
onPress("cancel", () => useTool(null));
onPress("trouble", () => complain(""));
onPress("print", () => print());
