// Every list of edits that undo and redo can reach. Requests wait their turn, so that quick clicks keep their order.

import { byId, complain, control, notify, tell } from "shared/dom.js";
import { session, setState, showState, state } from "shared/page.js";
import { command, isRepeat, keys, tool, useTool } from "shared/tools.js";

/** @typedef {{kind: string} & Record<string, any>} Edit */

const STOPPED = "the review command has stopped. Start it again, and then save here: your edits are kept";
const REFUSED = 422; // the status of an edit that cannot be made, however often it is sent

/** @type {(first: unknown, second: unknown) => boolean} */
const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);
/** @param {Edit[]} list */
const startsOf = (list) => Array.from({ length: list.length + 1 }, (_, count) => list.slice(0, count));

class Edits {
  /** @type {Edit[]} */
  #saved = session.saved;
  #lists = startsOf(same(this.#saved.slice(0, session.edits.length), session.edits) ? this.#saved : session.edits);
  #at = session.edits.length;
  #revision = session.revision;
  #said = session.said; // of the last edit of the current list
  #warnedAt = -1; // where the person was told that Undo reaches an earlier sitting
  /** @type {Map<string, Edit>} What was typed, and has not reached the server. */
  #typed = new Map();
  /** @type {Set<{more: Edit[], tool: unknown}>} */
  #underWay = new Set();
  #waiting = 0;
  #doing = "";
  idle = Promise.resolve(true);

  constructor() {
    command("undo", "ctrl+z", () => this.step(-1));
    command("redo", "ctrl+y", () => this.step(1));
    command("save", "ctrl+s", () => this.save());
    keys["ctrl+shift+z"] = keys["ctrl+y"];
    addEventListener("beforeunload", (event) => {
      if (this.unsaved || this.#waiting) event.preventDefault();
    });
    notify(session.notices);
    this.#showButtons();
  }

  get current() {
    return this.#lists[this.#at];
  }
  get unsaved() {
    return this.#typed.size > 0 || !same(this.current, this.#saved);
  }

  /**
   * Make an edit. A double click, a held key or a second Enter makes it once.
   * @param {...Edit} more
   * @returns {Promise<boolean>} Whether it was made, as for `step` and `save`.
   */
  async add(...more) {
    const own = { more, tool };
    const twice = [...this.#underWay].some((other) => same(other.more, more) || (tool && other.tool === tool));
    if (twice || isRepeat()) return false;
    this.#underWay.add(own);
    const made = await this.#inTurn("Working…", async () => {
      await this.#append(more);
      if (tool === own.tool) useTool(null);
    });
    this.#underWay.delete(own);
    return made;
  }

  /**
   * Keep a field's text as an edit. It is made when the field is left, and in any case before anything else is.
   * @param {HTMLInputElement} field
   * @param {() => string} nameOf What the field now stands for.
   * @param {(text: string) => Edit} editOf
   */
  watch(field, nameOf, editOf) {
    field.addEventListener("input", () => {
      this.#typed.set(nameOf(), editOf(field.value));
      this.#showButtons();
    });
    field.addEventListener("blur", () => this.#typed.size && this.#inTurn("Working…", async () => {}));
  }

  /**
   * The edit that waits under one of `watch`'s names, if any.
   * @param {string} name
   */
  typed(name) {
    return this.#typed.get(name);
  }

  /** @param {1 | -1} by Redo or undo. */
  step(by) {
    const deliberate = !isRepeat();
    return this.#inTurn("Working…", async () => {
      if (!this.#lists[this.#at + by]) return tell(`Nothing to ${by < 0 ? "undo" : "redo"}.`);
      if (by < 0 && this.#endsInAnEarlierSitting && !(deliberate && this.#warnedAt === this.#at)) {
        this.#warnedAt = this.#at;
        return tell(`Undo again to take back this decision of an earlier sitting: ${this.#said}`);
      }
      const undone = this.#said;
      await this.#show(this.#lists[this.#at + by]);
      this.#at += by;
      useTool(null);
      tell(by < 0 ? `Undone: ${undone}` : `Redone: ${this.#said}`);
    });
  }

  save() {
    return this.#inTurn("Saving…", async () => {
      if (same(this.current, this.#saved)) return;
      const { revision, notices } = await this.#ask("save", this.current);
      this.#revision = revision;
      this.#saved = this.current;
      notify(notices);
    });
  }

  get #endsInAnEarlierSitting() {
    return same(session.saved.slice(0, this.#at), this.current);
  }

  /** @param {Edit[]} list */
  async #show(list) {
    setState(await this.#ask("show", list));
    this.#said = state.said;
    this.#warnedAt = -1;
  }

  /** @param {Edit[]} more */
  async #append(more) {
    const list = [...this.current, ...more];
    await this.#show(list);
    this.#lists.splice(++this.#at, Infinity, list);
    tell(this.#said);
  }

  /** Text that is refused is given up, since it would otherwise stand in the way of every later edit and of Save. */
  async #sendTyped() {
    for (const [name, edit] of this.#typed) {
      const done = () => this.#typed.get(name) === edit && this.#typed.delete(name);
      await this.#append([edit]).catch((error) => {
        if (error.cause !== REFUSED) throw error;
        done();
        showState();
        throw new Error(edit.text ? `${error.message}, so this was not kept: ${edit.text}` : error.message);
      });
      done();
    }
  }

  /**
   * @param {"show" | "save"} action
   * @param {Edit[]} edits
   */
  async #ask(action, edits) {
    const answer = await fetch(action, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Token": session.token },
      body: JSON.stringify({ result: session.result, revision: this.#revision, saved: this.#saved, edits }),
    }).catch(() => {
      throw new Error(STOPPED);
    });
    if (!answer.ok) throw new Error(await answer.text(), { cause: answer.status });
    return answer.json();
  }

  /**
   * @param {string} doing
   * @param {() => Promise<void>} work
   */
  #inTurn(doing, work) {
    this.#waiting++;
    this.#doing = doing;
    this.#showButtons();
    complain("");
    this.idle = this.idle.then(async () => {
      try {
        await this.#sendTyped();
        await work();
        return true;
      } catch (error) {
        complain(/** @type {Error} */ (error).message);
        return false;
      } finally {
        this.#waiting--;
        this.#showButtons();
      }
    });
    return this.idle;
  }

  #showButtons() {
    document.body.classList.toggle("busy", this.#waiting > 0);
    byId("summary").textContent = state.summary;
    byId("saved").textContent = this.#waiting ? this.#doing : this.unsaved ? "Unsaved changes" : "All saved";
    byId("saved").className = this.unsaved && !this.#waiting ? "flag" : "note";
    control("undo").disabled = this.#at === 0;
    control("undo").title = `Ctrl+Z. ${this.#said && `It takes back: ${this.#said}`}`;
    control("redo").disabled = this.#at === this.#lists.length - 1;
  }
}

/** @type {Edits | null} A report has none. */
export const edits = session && new Edits();
