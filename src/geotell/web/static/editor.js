// Draws, moves, resizes and deletes masks, by pointer or keyboard. Units are the photo's pixels.

import { svg } from "./dom.js";
import { appliesAt, withId } from "./photo.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const NAMES = { text: "text", sign: "a sign", code: "a code", scene: "part of the scene" };
const STEPS_ACROSS = 200;
const SCREEN_PIXELS_FOR_A_DRAG = 4;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const cornersOf = ([left, top, right, bottom]) =>
  [[left, top], [right, top], [right, bottom], [left, bottom]];

const boxOf = (points) => {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
};

function fitted(mask, [left, top, right, bottom]) {
  const [x0, y0, x1, y1] = boxOf(mask.polygon);
  const polygon = mask.polygon.map(([x, y]) => [
    left + ((x - x0) / (x1 - x0)) * Math.max(1, right - left),
    top + ((y - y0) / (y1 - y0)) * Math.max(1, bottom - top),
  ]);
  return { ...mask, polygon };
}

export class Editor {
  #surface;
  #onChange;
  #layer = svg("g", {});
  #overlay = svg("g", {});
  #spotlight = svg("polygon", { class: "spotlight" });
  #shapes = new Map();
  #photo = null;
  #level = null;
  #selectedId = null;
  #drag = null;

  constructor(surface, onChange) {
    this.#surface = surface;
    this.#onChange = onChange;
    surface.append(this.#layer, this.#spotlight, this.#overlay);
    surface.addEventListener("pointerdown", (event) => this.#press(event));
    surface.addEventListener("pointermove", (event) => this.#move(event));
    surface.addEventListener("pointerup", () => this.#release(this.#drag?.draft));
    surface.addEventListener("pointercancel", () => this.#release(null));
    // Else the press would take the focus from the mask that was just chosen.
    surface.addEventListener("mousedown", (event) => event.preventDefault());
    // Else a quick stroke counts as a fling, and the browser swallows the next tap to stop it.
    surface.addEventListener("touchmove", (event) => {
      if (event.touches.length === 1 && event.cancelable) event.preventDefault();
    });
    surface.addEventListener("keydown", (event) => this.#key(event));
  }

  get selected() {
    return this.#photo?.masksAt(this.#level).find((mask) => mask.id === this.#selectedId);
  }

  show(photo, level) {
    [this.#photo, this.#level] = [photo, level];
    this.#surface.setAttribute("viewBox", `0 0 ${photo.size.join(" ")}`);
    this.#draw();
  }

  spotlight(box) {
    this.#spotlight.setAttribute("points", box ? cornersOf(box).join(" ") : "");
  }

  addInMiddle() {
    const [width, height] = this.#photo.size;
    const box = [width * 0.4, height * 0.42, width * 0.6, height * 0.58];
    this.#commit(withId({ kind: "user", polygon: cornersOf(box) }));
  }

  deleteSelected() {
    if (!this.selected) return;
    this.#photo.edit(this.#photo.masks.filter((mask) => mask.id !== this.#selectedId));
    this.#surface.focus({ preventScroll: true });
    this.#onChange();
  }

  #withMask(changed) {
    const { masks } = this.#photo;
    const isNew = masks.every((mask) => mask.id !== changed.id);
    return isNew ? [...masks, changed] : masks.map((m) => (m.id === changed.id ? changed : m));
  }

  #commit(mask) {
    this.#photo.edit(this.#withMask(mask));
    this.#selectedId = mask.id;
    this.#onChange();
    this.#shapes.get(mask.id).focus({ preventScroll: true });
  }

  #draw() {
    const draft = this.#drag?.draft;
    const masks = (draft ? this.#withMask(draft) : this.#photo.masks).filter(
      (mask) => mask.kind !== "scene" || this.#level === "scene",
    );
    // Shapes are updated in place, since a new one would lose the keyboard's focus.
    const ids = new Set(masks.map((mask) => mask.id));
    for (const [id, shape] of this.#shapes) {
      if (!ids.has(id) && this.#shapes.delete(id)) shape.remove();
    }
    for (const mask of masks) {
      const shape = this.#shapes.get(mask.id) ?? this.#newShape(mask);
      const applies = appliesAt(this.#level, mask);
      shape.setAttribute("points", mask.polygon.join(" "));
      shape.setAttribute("class", applies ? "mask" : "uncovered");
      shape.setAttribute("tabindex", applies ? 0 : -1);
      shape.setAttribute("aria-hidden", !applies);
      shape.classList.toggle("selected", applies && mask.id === this.#selectedId);
    }
    const chosen = draft ?? this.selected;
    const corners = chosen ? cornersOf(boxOf(chosen.polygon)) : [];
    const dot = (point, corner, look) =>
      svg("path", { d: `M${point}h0.01`, class: look, "data-corner": corner });
    this.#overlay.replaceChildren(
      ...corners.flatMap((point, corner) => [dot(point, corner, "grip"), dot(point, corner, "dot")]),
    );
  }

  #newShape(mask) {
    const over = mask.text ? `“${mask.text}”` : NAMES[mask.kind];
    const shape = svg("polygon", {
      role: "button",
      "aria-label": over ? `Mask over ${over}` : "Your mask",
      "data-id": mask.id,
    });
    shape.addEventListener("focus", () => this.#select(mask.id));
    this.#shapes.set(mask.id, shape);
    this.#layer.append(shape);
    return shape;
  }

  #select(id) {
    if (id === this.#selectedId) return;
    this.#selectedId = id;
    this.#onChange();
  }

  #pointOf(event) {
    const { left, top, width, height } = this.#surface.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, axis) => clamp(share, 0, 1) * this.#photo.size[axis]);
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    const { id, corner } = event.target.dataset;
    const start = this.#pointOf(event);
    let shape;
    if (corner) {
      const mask = this.selected;
      const opposite = cornersOf(boxOf(mask.polygon))[(Number(corner) + 2) % 4];
      shape = (point) => fitted(mask, boxOf([opposite, point]));
    } else if (id) {
      this.#select(Number(id));
      const mask = this.selected;
      shape = ([x, y]) => this.#moved(mask, x - start[0], y - start[1]);
    } else {
      this.#select(null);
      const mask = withId({ kind: "user", polygon: cornersOf([0, 0, 1, 1]) });
      shape = (point) => fitted(mask, boxOf([start, point]));
    }
    this.#drag = { shape, from: [event.clientX, event.clientY], draft: null };
    this.#surface.setPointerCapture(event.pointerId);
    (this.#shapes.get(this.#selectedId) ?? this.#surface).focus({ preventScroll: true });
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag || !event.isPrimary) return;
    const distance = Math.hypot(event.clientX - drag.from[0], event.clientY - drag.from[1]);
    if (!drag.draft && distance < SCREEN_PIXELS_FOR_A_DRAG) return;
    drag.draft = drag.shape(this.#pointOf(event));
    this.#draw();
  }

  #release(draft) {
    this.#drag = null;
    if (draft) this.#commit(draft);
    else this.#draw();
  }

  // The mask's middle stays on the photo, so that it cannot be lost past an edge.
  #moved(mask, dx, dy) {
    const [left, top, right, bottom] = boxOf(mask.polygon);
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const [width, height] = this.#photo.size;
    const [across, down] = [clamp(dx, -x, width - x), clamp(dy, -y, height - y)];
    return fitted(mask, [left + across, top + down, right + across, bottom + down]);
  }

  #key(event) {
    const mask = this.selected;
    if (!mask || this.#drag || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in ARROWS) {
      const step = Math.max(...this.#photo.size) / STEPS_ACROSS;
      const [dx, dy] = ARROWS[event.key].map((direction) => direction * step);
      const [left, top, right, bottom] = boxOf(mask.polygon);
      const resized = fitted(mask, [left, top, right + dx, bottom + dy]);
      this.#commit(event.shiftKey ? resized : this.#moved(mask, dx, dy));
    } else if (event.key === "Delete" || event.key === "Backspace") {
      this.deleteSelected();
    } else if (event.key === "Escape") {
      this.#surface.focus({ preventScroll: true });
      this.#select(null);
    } else {
      return;
    }
    event.preventDefault();
  }
}
