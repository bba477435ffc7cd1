// An open document. What is typed goes to this browser's storage at once, and then to the file.

import { ask, onPush, refresh } from "./bus.js";
import { redraw } from "./dom.js";

const QUIET_MS = 600;
const VERSION_MS = 5 * 60_000;
const opened = new Map();

class Document {
  text = "";
  base = null;
  versions = [];
  unsaved = false;
  problem = "";
  /** The base of the file as it is now, if that changed beneath unsaved text. Empty if it is gone. */
  theirs = null;
  #edits = 0;
  #reads = 0;
  #shown = 0;
  #keptAt = 0;
  #saving = Promise.resolve();
  #timer;

  constructor(path) {
    this.path = path;
    const draft = JSON.parse(localStorage.getItem(`draft ${path}`));
    if (draft) {
      Object.assign(this, draft, { unsaved: true });
      this.save();
    }
    this.reload();
  }

  async reload() {
    await this.#saving;
    const [edits, read] = [this.#edits, ++this.#reads];
    const { ok, lost, text, data } = await ask("document.read", { path: this.path });
    if (read < this.#shown) return; // A later read has overtaken it.
    this.#shown = read;
    if (ok) this.versions = data.versions;
    if (edits === this.#edits && !this.unsaved && !lost) {
      Object.assign(this, { problem: ok ? "" : text, theirs: null });
      if (ok && data.base !== this.base) {
        Object.assign(this, { text: data.text, base: data.base });
        this.#keptAt = 0;
      }
    }
    redraw();
  }

  type(text) {
    Object.assign(this, { text, unsaved: true });
    this.#edits++;
    this.#note();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save(), QUIET_MS);
    redraw();
  }

  /** Resolves to whether the file now has the text. With `keep`, what it had stays as a version. */
  save(keep = false) {
    clearTimeout(this.#timer);
    this.#saving = this.#saving.then(() => this.#write(keep));
    return this.#saving;
  }

  /** Makes this the text, if any is given. What was here and what was in the file stay as versions. */
  async replace(text) {
    if (this.theirs !== null) this.base = this.theirs;
    do {
      if (!(await this.save(true))) return;
    } while (this.unsaved); // More was typed meanwhile.
    this.type(text ?? this.text);
    await this.save(true);
    this.reload();
  }

  async takeTheirs() {
    const report = await ask("document.read", { path: this.path });
    if (report.ok) await this.replace(report.data.text);
  }

  async #write(keep) {
    if (!this.unsaved && !keep) return true;
    keep ||= Date.now() - this.#keptAt > VERSION_MS;
    const [{ path, text, base }, edits] = [this, this.#edits];
    const report = await ask("document.save", { path, text, base, keep });
    if (report.ok) {
      Object.assign(this, { base: report.data.base, unsaved: edits !== this.#edits });
      this.#edits++; // A read that began before this is out of date.
      if (keep) this.#keptAt = Date.now();
      refresh();
    }
    this.problem = report.ok ? "" : report.text;
    this.theirs = report.ok ? null : (report.data.base ?? null);
    this.#note();
    redraw();
    return report.ok;
  }

  #note() {
    const { path, text, base } = this;
    if (this.unsaved) localStorage.setItem(`draft ${path}`, JSON.stringify({ text, base }));
    else localStorage.removeItem(`draft ${path}`);
  }
}

let current;

export function open(path) {
  const known = opened.get(path);
  if (known && known !== current) known.reload();
  current = known ?? new Document(path);
  opened.set(path, current);
  return current;
}

const look = () => location.hash.startsWith("#/write/") && current?.reload();
onPush("log.grew", look);
addEventListener("focus", look);
onPush("hello", () => {
  for (const each of opened.values()) if (each.unsaved) each.save();
  look();
});
