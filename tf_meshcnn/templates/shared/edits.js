// Every list of edits that undo and redo can reach. Requests wait their turn, so that quick clicks keep their order.

import { byId, complain, control, leaveField, tell } from "shared/dom.js";
import { session, setState, state } from "shared/page.js";
import { command, keys, useTool } from "shared/tools.js";

class Edits {
  #lists = [[], ...session.edits.map((_, count) => session.edits.slice(0, count + 1))];
  #at = session.edits.length;
  #saved = JSON.stringify(session.edits);
  #revision = session.revision;
  #waiting = 0;
  idle = Promise.resolve(true);

  constructor() {
    command("undo", "ctrl+z", () => this.step(-1));
    command("redo", "ctrl+y", () => this.step(1));
    command("save", "ctrl+s", () => this.save());
    keys["ctrl+shift+z"] = keys["ctrl+y"];
    addEventListener("beforeunload", (event) => {
      leaveField(); // a note that is being typed becomes an edit
      if (this.unsaved || this.#waiting) event.preventDefault();
    });
    this.#showButtons();
  }

  get current() {
    return this.#lists[this.#at];
  }
  get unsaved() {
    return JSON.stringify(this.current) !== this.#saved;
  }

  // Each of these resolves to whether it worked.
  add(...more) {
    return this.change((list) => [...list, ...more]);
  }

  change(changed) {
    return this.#inTurn("Working…", async () => {
      const list = changed(this.current);
      setState(await this.#ask("show", list));
      this.#lists.splice(++this.#at, Infinity, list);
      useTool(null);
      tell(state.said);
    });
  }

  step(by) {
    return this.#inTurn("Working…", async () => {
      if (!this.#lists[this.#at + by]) return;
      setState(await this.#ask("show", this.#lists[this.#at + by]));
      this.#at += by;
      useTool(null);
    });
  }

  save() {
    leaveField();
    return this.#inTurn("Saving…", async () => {
      if (!this.unsaved) return;
      this.#revision = (await this.#ask("save", this.current)).revision;
      this.#saved = JSON.stringify(this.current);
    });
  }

  async #ask(action, edits) {
    const headers = { "Content-Type": "application/json", "X-Token": session.token };
    const answer = await fetch(action, {
      method: "POST",
      headers,
      body: JSON.stringify({ revision: this.#revision, edits }),
    }).catch(() => {
      throw new Error("the review command has stopped; what was saved is safe. Start it again to go on");
    });
    if (!answer.ok) throw new Error(await answer.text());
    return answer.json();
  }

  #inTurn(doing, work) {
    this.#waiting++;
    this.#showButtons(doing);
    complain("");
    tell("");
    this.idle = this.idle
      .then(work)
      .then(
        () => true,
        (error) => {
          complain(error.message);
          return false;
        },
      )
      .finally(() => {
        this.#waiting--;
        this.#showButtons(doing);
      });
    return this.idle;
  }

  #showButtons(doing) {
    document.body.classList.toggle("busy", this.#waiting > 0);
    byId("summary").textContent = state.summary;
    byId("saved").textContent = this.#waiting ? doing : this.unsaved ? "Unsaved changes" : "All saved";
    byId("saved").className = this.unsaved && !this.#waiting ? "flag" : "note";
    control("undo").disabled = this.#at === 0;
    control("redo").disabled = this.#at === this.#lists.length - 1;
  }
}

/** @type {Edits | null} A report has none. */
export const edits = session && new Edits();
