// Finding and making elements. Text from a result only ever enters the page through `make`, as text.

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/**
 * An element that has a `value`, or can be `checked` or `disabled`.
 * @param {string} id
 */
export const control = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string | number | false | null | undefined)} children Those that are empty are left out.
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  const present = children.filter((child) => child || child === 0);
  element.append(...present.map((child) => (child instanceof Node ? child : String(child))));
  return element;
}

/**
 * Pairs of a name and its value, as the content of a <dl class="figures">. One without a value is left out.
 * @param {[string, string | false][]} pairs
 */
export function figures(pairs) {
  return pairs
    .filter(([, value]) => value)
    .map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value)));
}

/**
 * Act on a button, if the page has it.
 * @param {string} id
 * @param {() => unknown} action
 */
export const onPress = (id, action) => byId(id)?.addEventListener("click", action);

/**
 * Say what went wrong, or with "" take that back.
 * @param {string} text
 */
export function complain(text) {
  Object.assign(byId("trouble"), { textContent: text, hidden: !text });
  if (text) tell("");
}

/**
 * Say what an edit did, or with "" take that back.
 * @param {string} text
 */
export function tell(text) {
  byId("said").textContent = text;
}

/**
 * Show some sentences until they are closed, in place of any earlier ones.
 * @param {string[]} notices
 */
export function notify(notices) {
  byId("notice-texts").replaceChildren(...notices.map((notice) => make("p", {}, notice)));
  byId("notices").hidden = !notices.length;
}

/**
 * Redraw a part of the page. If that replaces the element that has the focus, the one in its place gets it.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const holder = focused?.closest("[id]");
  const alike = () => /** @type {HTMLElement[]} */ ([...(holder?.querySelectorAll(focused.tagName) ?? [])]);
  const before = alike();
  redraw();
  if (!holder || focused.isConnected) return;
  const after = alike();
  const place = before.indexOf(focused);
  const namesake = after.find((element) => element.firstChild?.isEqualNode(focused.firstChild));
  (after.length === before.length ? after[place] : namesake)?.focus({ preventScroll: true });
}

export function leaveField() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}
