// One photo: its masks, their history, and the checked copy that matches them.

import { address, job } from "./api.js";

// Whatever the detectors find, of any kind, is covered from the text level on.
const COVERS = {
  metadata: (kind) => kind === "user",
  text: (kind) => kind !== "scene",
  scene: () => true,
};

let lastId = 0;

export const withId = (mask) => ({ ...mask, id: ++lastId });

export const appliesAt = (level, mask) => COVERS[level](mask.kind);

export class Photo {
  #past = [];
  #future = [];
  #copy = null;
  #scene = null;
  #finding = null;
  #guesses = null;

  constructor({ key, name, size, position, findings, masks }) {
    Object.assign(this, { key, name, size, position, findings, masks: masks.map(withId), at: "" });
    this.preview = address(`/photos/${key}/preview`);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  edit(masks) {
    this.#past.push(this.masks);
    this.#future = [];
    this.masks = masks;
  }

  undo() {
    if (!this.canUndo) return;
    this.#future.push(this.masks);
    this.masks = this.#past.pop();
  }

  redo() {
    if (!this.canRedo) return;
    this.#past.push(this.masks);
    this.masks = this.#future.pop();
  }

  masksAt(level) {
    return this.masks.filter((mask) => appliesAt(level, mask));
  }

  needsScene(level) {
    return level === "scene" && !this.#scene;
  }

  // These three give nothing once the masks differ from those that the result was for.
  copyAt(level) {
    return this.needsScene(level) ? null : this.#ifCurrent(this.#copy, level);
  }

  verdictAt(level) {
    return level === "scene" ? this.#ifCurrent(this.#scene, level) : null;
  }

  guessesAt(level) {
    return this.#ifCurrent(this.#guesses, level);
  }

  async #findScene(task) {
    const given = this.masksAt("text");
    const url = address(`/photos/${this.key}/scene`);
    const { masks, verdict } = await job(url, { masks: given, at: this.at }, task);
    const added = masks.map(withId);
    // They belong to the level, not to an edit, so undo must not take them away.
    const extended = (list) => [...list, ...added];
    this.masks = extended(this.masks);
    this.#past = this.#past.map(extended);
    this.#future = this.#future.map(extended);
    this.#scene = { masks: JSON.stringify(extended(given)), value: verdict };
  }

  // Resolves to the copy of the masks as they are by then. Callers share one request.
  async prepare(level, task) {
    if (this.needsScene(level)) {
      this.#finding ??= this.#findScene(task).finally(() => (this.#finding = null));
      await Promise.race([this.#finding, abortOf(task.signal)]);
    }
    while (!this.copyAt(level)) {
      const masks = JSON.stringify(this.masksAt(level));
      if (this.#copy?.masks !== masks || this.#copy.failed) this.#startCopy(masks);
      const making = this.#copy;
      await Promise.race([making.done, abortOf(task.signal)]);
      if (making.failed && making === this.#copy) throw making.failed;
    }
    return this.copyAt(level);
  }

  async ask(model, level, task) {
    const copy = await this.prepare(level, task);
    const { masks } = this.#copy;
    const question = { model: model.name, at: this.at, agreed_to: model.destination };
    const value = await job(address(`/copies/${copy.key}/guesses`), question, task);
    this.#guesses = { masks, value };
  }

  #startCopy(masks) {
    this.#copy?.controller.abort();
    const making = (this.#copy = { masks, controller: new AbortController() });
    const url = address(`/photos/${this.key}/copy`);
    making.done = job(url, { masks: JSON.parse(masks) }, making.controller).then(
      (value) => (making.value = value),
      (error) => (making.failed = error),
    );
  }

  #ifCurrent(result, level) {
    return result?.masks === JSON.stringify(this.masksAt(level)) ? result.value : null;
  }
}

const abortOf = (signal) =>
  new Promise((_, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });
