// Passes the pointer and the keys on the picture to the tool in use.
//
// A tool has `press`, which is given the first event and point of a drag, and gives what is to be
// done on `move` and `release`. Its `key` tells whether it took a key.

import { planOf } from "../plan.js";
import { clamp } from "../shapes.js";
import { currentFile, state, update } from "../store.js";
import { $ } from "./dom.js";
import { maskTool } from "./mask-tool.js";
import { mendTool } from "./mend-tool.js";
import { moveTool } from "./zoom.js";

const TOOLS = { move: moveTool, keep: mendTool("keep"), remove: mendTool("remove"), mask: maskTool };
const TOOL_KEYS = { v: "move", k: "keep", r: "remove", m: "mask" };
// In the screen's pixels.
const LEAST_DRAG = 4;

const surface = $("editor");
let drag = null;

export function toolsFor(file) {
  const canMend = planOf(file).settings.level === "subject" && !file.seconds;
  return canMend ? ["move", "keep", "remove", "mask"] : ["mask", "move"];
}

export function currentTool() {
  const tools = toolsFor(currentFile());
  return tools.includes(state.tool) ? state.tool : tools[0];
}

// What can be kept shows only in the original.
export function chooseTool(tool) {
  const needsOriginal = tool === "keep" || state.view === "both" || (tool === "mask" && currentFile().seconds);
  update({ tool, selectedId: null, view: needsOriginal ? "original" : state.view });
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = surface.getBoundingClientRect();
  const shares = [(clientX - left) / width, (clientY - top) / height];
  return shares.map((share, axis) => Math.round(10 * clamp(share, 0, 1) * currentFile().size[axis]) / 10);
}

function dropDrag() {
  drag?.cancel?.();
  drag = null;
}

surface.onpointerdown = (event) => {
  // A second finger makes it a pinch.
  dropDrag();
  if (event.button !== 0 || !event.isPrimary) return;
  surface.focus({ preventScroll: true });
  drag = { key: state.currentKey, first: event, ...TOOLS[currentTool()].press(event, pointOf(event)) };
  surface.setPointerCapture(event.pointerId);
};

surface.onpointermove = (event) => {
  if (drag?.key !== state.currentKey) return TOOLS[currentTool()].hover?.(pointOf(event));
  drag.hasMoved ||= Math.hypot(event.clientX - drag.first.clientX, event.clientY - drag.first.clientY) >= LEAST_DRAG;
  if (drag.hasMoved) drag.move?.(pointOf(event), event);
};

surface.onpointerup = () => {
  if (drag?.key !== state.currentKey) return dropDrag();
  const { release, hasMoved } = drag;
  drag = null;
  release?.(hasMoved);
};

// The browser cancels a finger's stroke when it takes it for scrolling.
surface.onpointercancel = dropDrag;

// Else the press would move the focus, and with it the choice of mask.
surface.onmousedown = (event) => event.preventDefault();

// Else a quick stroke counts as a fling, and the browser swallows the next tap to stop it.
surface.addEventListener("touchmove", (event) => drag?.move && event.cancelable && event.preventDefault(), { passive: false });

surface.onkeydown = (event) => {
  if (drag || event.altKey || event.ctrlKey || event.metaKey) return;
  const tool = TOOL_KEYS[event.key.toLowerCase()];
  if (toolsFor(currentFile()).includes(tool)) chooseTool(tool);
  else if (!TOOLS[currentTool()].key?.(event)) return;
  event.preventDefault();
};
