// Enlarges the picture within its window, which scrolls. The Move tool drags it.

import { clamp } from "../shapes.js";
import { state, update } from "../store.js";
import { $ } from "./dom.js";

const MOST_ZOOM = 8;
const STEP = 1.6;
const WHEEL_PIXELS_PER_STEP = 120;

const viewport = $("viewport");

export function drawZoom() {
  $("frame").style.setProperty("--zoom", state.zoom);
  $("zoom-out").disabled = state.zoom === 1;
  $("zoom-in").disabled = state.zoom === MOST_ZOOM;
}

// The spot under the pointer, or else in the middle, stays where it is.
export function zoomBy(steps, pointer) {
  const [view, before] = [viewport.getBoundingClientRect(), $("frame").getBoundingClientRect()];
  const [x, y] = pointer ? [pointer.clientX, pointer.clientY] : [view.x + view.width / 2, view.y + view.height / 2];
  const zoom = clamp(state.zoom * STEP ** steps, 1, MOST_ZOOM);
  update({ zoom: zoom < 1.05 && steps < 0 ? 1 : zoom });
  const after = $("frame").getBoundingClientRect();
  const growth = after.width / before.width;
  viewport.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
}

// A finger scrolls without help.
export const moveTool = {
  press(first) {
    const [left, top] = [viewport.scrollLeft + first.clientX, viewport.scrollTop + first.clientY];
    return first.pointerType === "touch" ? {} : { move: (_, event) => viewport.scrollTo(left - event.clientX, top - event.clientY) };
  },
};

$("zoom-in").onclick = () => zoomBy(1);
$("zoom-out").onclick = () => zoomBy(-1);

// A pinch on a touchpad comes as the wheel with Ctrl.
viewport.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(clamp(-event.deltaY / WHEEL_PIXELS_PER_STEP, -1, 1), event);
};

viewport.onkeydown = ({ key, ctrlKey, metaKey }) => {
  const steps = { "+": 1, "=": 1, "-": -1 }[key];
  if (steps && !ctrlKey && !metaKey) zoomBy(steps);
};
