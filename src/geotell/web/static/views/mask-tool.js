// The Mask tool, which draws, moves, resizes and deletes masks by mouse, finger or keyboard.

import { putMask, selectedMask } from "../actions.js";
import { planOf } from "../plan.js";
import { boxOf, cornersOf, distanceTo, fitted, moved, withCornerMoved } from "../shapes.js";
import { currentFile, state, update } from "../store.js";
import { $, drawEach, redraw, show, svg } from "./dom.js";
import { turnOf, wayOf } from "./keys.js";

const NAMES = { text: "Mask over text", sign: "Mask over a sign", code: "Mask over a code" };
// In the screen's pixels.
const FINGER_REACH = 18;

// The mask as a drag has it so far. The store hears of it when the drag ends.
let dragged = null;

const allMasks = () => planOf(currentFile()).masks;
const newMask = (box) => ({ id: crypto.randomUUID(), polygon: cornersOf(box) });
const nameOf = ({ kind, text }) => (text ? `Mask over “${text}”` : (NAMES[kind] ?? "Your mask"));
const select = (mask) => update({ selectedId: mask?.id ?? null });

export function addMaskInMiddle() {
  const [width, height] = currentFile().size;
  putMask(newMask([width * 0.4, height * 0.42, width * 0.6, height * 0.58]));
  $("editor").focus({ preventScroll: true });
}

export const deleteMask = () => putMask({ ...selectedMask(), polygon: null });

export const maskTool = {
  press(event, start) {
    const mask = event.target.dataset.handle ? selectedMask() : maskAt(event, start);
    const reshape = reshaping(event, mask, start);
    function setDragged(next) {
      dragged = next;
      update({});
    }
    return {
      move: reshape && ((point) => setDragged(reshape(point.map((value, axis) => value - start[axis])))),
      release() {
        if (dragged) putMask(dragged);
        else select(mask);
        setDragged(null);
      },
      cancel: () => setDragged(null),
    };
  },

  key(event) {
    const [mask, masks, { size }] = [selectedMask(), allMasks(), currentFile()];
    const [way, turn] = [wayOf(event, size), turnOf(event, masks.indexOf(mask), masks.length)];
    if (turn !== undefined) select(masks[turn]);
    else if (mask && way) putMask(event.shiftKey ? withCornerMoved(mask, 2, way) : moved(mask, way, size));
    else if (mask && ["Delete", "Backspace"].includes(event.key)) deleteMask();
    else if (mask && event.key === "Escape") select(null);
    else return false;
    return true;
  },
};

// A small mask is hard to hit with a finger, so a near miss counts.
function maskAt(event, point) {
  const hit = allMasks().find(({ id }) => id === event.target.dataset.id);
  if (hit || event.pointerType !== "touch") return hit;
  const reach = (FINGER_REACH * currentFile().size[0]) / $("editor").clientWidth;
  const [nearest] = allMasks().toSorted((a, b) => distanceTo(a, point) - distanceTo(b, point));
  return nearest && distanceTo(nearest, point) <= reach ? nearest : undefined;
}

// What a drag from here makes, given the way that it has come. A finger scrolls the page unless it
// starts on a handle.
function reshaping(event, mask, start) {
  const { corner, handle } = event.target.dataset;
  if (corner) return (way) => withCornerMoved(mask, Number(corner), way);
  if (event.pointerType === "touch" && !handle) return null;
  if (mask) return (way) => moved(mask, way, currentFile().size);
  const drawn = newMask([0, 0, 1, 1]);
  return ([dx, dy]) => fitted(drawn, boxOf([start, [start[0] + dx, start[1] + dy]]));
}

export function drawMasks({ size }, plan, isInUse) {
  const masks = [...new Map([...plan.masks, ...(dragged ? [dragged] : [])].map((mask) => [mask.id, mask])).values()];
  const chosen = isInUse ? (dragged ?? selectedMask()) : undefined;
  drawEach($("masks"), masks, () => svg("polygon", {}), (shape, { id, polygon }) => {
    shape.setAttribute("points", polygon.join(" "));
    shape.setAttribute("class", id === chosen?.id ? "mask selected" : "mask");
  });
  redraw($("mask-name"), chosen && `${nameOf(chosen)}, ${masks.indexOf(chosen) + 1} of ${masks.length}`, (name) => [name]);
  $("spotlight").setAttribute("points", state.spotlight ? cornersOf(state.spotlight).join(" ") : "");
  $("frame").classList.toggle("revealing", Boolean(dragged ?? state.spotlight));
  $("delete-mask").disabled = !chosen;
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
