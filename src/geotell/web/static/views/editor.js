// Draws, moves, resizes and deletes masks, by mouse, finger or keyboard.

import { deleteSelectedMask, putMask, selectedMask } from "../actions.js";
import { planOf } from "../plan.js";
import { boxOf, clamp, cornersOf, distanceTo, fitted, moved, withCornerMoved } from "../shapes.js";
import { currentPhoto, state, update } from "../store.js";
import { $, drawEach, show, svg } from "./dom.js";
import { keepOrDropAt } from "./things.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TURNS = { n: 1, p: -1, PageDown: 1, PageUp: -1 };
const NAMES = { text: "text", sign: "a sign", code: "a code", scene: "part of the scene" };
const STEPS_ACROSS = 200;
// In the screen's pixels.
const LEAST_DRAG = 4;
const FINGER_REACH = 18;

const surface = $("editor");
// The stroke under way. The store hears of it when it ends.
let drag = null;

const activeMasks = () => planOf(currentPhoto()).masks.filter(({ applies }) => applies);
const newMask = (box) => ({ id: crypto.randomUUID(), kind: "user", polygon: cornersOf(box), applies: true });

export function drawEditor() {
  const { key, size } = currentPhoto();
  if (drag?.key !== key) drag = null;
  const draft = drag?.draft;
  const stored = planOf(currentPhoto()).masks;
  const masks = [...new Map([...stored, ...(draft ? [draft] : [])].map((mask) => [mask.id, mask])).values()];
  const chosen = draft ?? selectedMask();
  // The masks are one stop for Tab. Else going back to the buttons would pick each on the way.
  const tabStop = chosen ?? activeMasks()[0];
  $("masks").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  drawEach($("mask-shapes"), masks, newShape, (shape, { id, polygon, applies }) => {
    shape.setAttribute("points", polygon.join(" "));
    shape.setAttribute("class", applies ? `mask ${id === chosen?.id ? "selected" : ""}` : "uncovered");
    shape.setAttribute("tabindex", id === tabStop?.id ? 0 : -1);
    shape.setAttribute("aria-hidden", !applies);
  });
  $("spotlight").setAttribute("points", state.spotlight ? cornersOf(state.spotlight).join(" ") : "");
  $("frame").classList.toggle("revealing", Boolean(draft ?? state.spotlight));
  show($("handles"), chosen);
  if (chosen) placeHandles(boxOf(chosen.polygon), size);
}

function placeHandles([left, top, right, bottom], [width, height]) {
  const shares = {
    left: (left + right) / 2 / width,
    top: (top + bottom) / 2 / height,
    width: (right - left) / width,
    height: (bottom - top) / height,
  };
  for (const [side, share] of Object.entries(shares)) $("handles").style[side] = `${share * 100}%`;
}

function newShape({ id, kind, text }) {
  const over = text ? `“${text}”` : NAMES[kind];
  const label = over ? `Mask over ${over}` : "Your mask";
  return svg("polygon", { role: "button", "aria-label": label, onfocus: () => update({ selectedId: id }) });
}

function select(id) {
  update({ selectedId: id ?? null });
  const shape = [...$("mask-shapes").children].find(({ dataset }) => dataset.id === id);
  (shape ?? surface).focus({ preventScroll: true });
}

function commit(mask) {
  putMask(mask);
  select(mask.id);
}

export function addMaskInMiddle() {
  const [width, height] = currentPhoto().size;
  commit(newMask([width * 0.4, height * 0.42, width * 0.6, height * 0.58]));
}

export function deleteMask() {
  deleteSelectedMask();
  select(null);
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = surface.getBoundingClientRect();
  const shares = [(clientX - left) / width, (clientY - top) / height];
  return shares.map((share, axis) => clamp(share, 0, 1) * currentPhoto().size[axis]);
}

// A small mask is hard to hit with a finger, so a near miss counts.
function maskAt(event) {
  const [masks, point] = [activeMasks(), pointOf(event)];
  const hit = masks.find(({ id }) => id === event.target.dataset.id);
  if (hit || event.pointerType !== "touch") return hit;
  const reach = (FINGER_REACH * currentPhoto().size[0]) / surface.clientWidth;
  const nearest = masks.sort((a, b) => distanceTo(a, point) - distanceTo(b, point))[0];
  return nearest && distanceTo(nearest, point) <= reach ? nearest : undefined;
}

// What a stroke from here would make, given the way that it has come. A finger's stroke scrolls the
// page unless it starts on a handle.
function strokeFrom(event, mask) {
  const [{ corner, handle }, { size }, start] = [event.target.dataset, currentPhoto(), pointOf(event)];
  if (corner) return (way) => withCornerMoved(mask, Number(corner), way);
  if (event.pointerType === "touch" && !handle) return null;
  if (mask) return (way) => moved(mask, way, size);
  const drawn = newMask([0, 0, 1, 1]);
  return ([dx, dy]) => fitted(drawn, boxOf([start, [start[0] + dx, start[1] + dy]]));
}

surface.onpointerdown = (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  const mask = event.target.dataset.handle ? selectedMask() : maskAt(event);
  drag = { key: state.currentKey, mask, stroke: strokeFrom(event, mask), first: event, start: pointOf(event) };
  surface.setPointerCapture(event.pointerId);
};

surface.onpointermove = (event) => {
  if (!drag || !event.isPrimary) return;
  const { first, start, stroke } = drag;
  drag.hasMoved ||= Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) >= LEAST_DRAG;
  if (!drag.hasMoved || !stroke) return;
  drag.draft = stroke(pointOf(event).map((value, axis) => value - start[axis]));
  drawEditor();
};

surface.onpointerup = () => {
  if (!drag) return;
  const [{ draft, mask, start, hasMoved }, { things }] = [drag, planOf(currentPhoto())];
  drag = null;
  if (draft) commit(draft);
  else if (things && !hasMoved && !mask && !selectedMask()) keepOrDropAt(things, start);
  else select(mask?.id);
};

// The browser cancels a finger's stroke when it takes it for scrolling.
surface.onpointercancel = () => {
  drag = null;
  update({});
};

// Else the press would move the focus, and with it the choice of mask.
surface.onmousedown = (event) => event.preventDefault();

// Else a quick stroke counts as a fling, and the browser swallows the next tap to stop it.
$("handles").addEventListener("touchmove", (event) => event.cancelable && event.preventDefault(), { passive: false });

surface.onkeydown = (event) => {
  if (drag || event.altKey || event.ctrlKey || event.metaKey) return;
  const [mask, masks, { size }] = [selectedMask(), activeMasks(), currentPhoto()];
  if (event.key in TURNS && masks.length) {
    select(masks.at((masks.indexOf(mask) + TURNS[event.key]) % masks.length).id);
  } else if (mask && event.key in ARROWS) {
    const way = ARROWS[event.key].map((direction) => (direction * Math.max(...size)) / STEPS_ACROSS);
    commit(event.shiftKey ? withCornerMoved(mask, 2, way) : moved(mask, way, size));
  } else if (mask && ["Delete", "Backspace"].includes(event.key)) {
    deleteMask();
  } else if (mask && event.key === "Escape") {
    select(null);
  } else {
    return;
  }
  event.preventDefault();
};
