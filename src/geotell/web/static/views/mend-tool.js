// The Keep and Remove tools. A click takes the thing under it, and a stroke what it covers.

import { mend } from "../actions.js";
import { planOf } from "../plan.js";
import { clamp } from "../shapes.js";
import { currentFile, state, update } from "../store.js";
import { $, redraw, show, svg } from "./dom.js";
import { turnOf, wayOf } from "./keys.js";

// The stroke under way. The store hears of it when it ends.
let stroke = null;

// The brush keeps its size on the screen, so zooming in makes it finer.
const brushRadius = () => Math.max(0.5, ($("brush").value / 2) * (currentFile().size[0] / $("editor").clientWidth));

export const mendTool = (action) => ({
  hover: placeBrush,

  press(_, start) {
    const drawn = { action, shape: "stroke", points: [start], radius: brushRadius() };
    update({ aim: null });
    return {
      move(point) {
        drawn.points.push(point);
        stroke = drawn;
        placeBrush(point);
        drawGestures();
      },
      release(hasMoved) {
        stroke = null;
        mend(hasMoved ? drawn : { action, shape: "click", points: [start], radius: 1 });
      },
      cancel() {
        stroke = null;
        drawGestures();
      },
    };
  },

  key(event) {
    const { size } = currentFile();
    const things = planOf(currentFile()).draft?.things ?? [];
    const { point, place } = state.aim ?? { point: size.map((side) => side / 2), place: -1 };
    const [way, turn] = [wayOf(event, size), turnOf(event, place, things.length)];
    if (turn !== undefined) {
      const [left, top, right, bottom] = things[turn].box;
      update({ aim: { point: [(left + right) / 2, (top + bottom) / 2], place: turn } });
    } else if (way) {
      const next = point.map((value, axis) => clamp(value + (2 * way[axis]) / state.zoom, 0, size[axis]));
      update({ aim: { point: next, place: -1 } });
      if (event.shiftKey) mend({ action, shape: "stroke", points: [point, next], radius: brushRadius() });
    } else if (state.aim && ["Enter", " "].includes(event.key)) {
      const box = things[place]?.box;
      mend({ action, shape: box ? "box" : "click", points: box ? [box.slice(0, 2), box.slice(2)] : [point], radius: 1 });
    } else {
      return false;
    }
    $("brush-ring").scrollIntoView({ block: "nearest", inline: "nearest" });
    return true;
  },
});

export function drawMending({ settings, draft }, isInUse) {
  const aim = isInUse ? state.aim : null;
  const thing = draft?.things?.[aim?.place];
  show($("veil"), settings.level === "subject" && draft);
  show($("kept"), draft?.outline);
  if (draft?.outline && $("outline").getAttribute("href") !== draft.outline) $("outline").setAttribute("href", draft.outline);
  show($("brush-ring"), isInUse);
  $("editor").classList.toggle("aiming", Boolean(aim));
  if (aim) placeBrush(aim.point);
  redraw($("aimed-box"), thing, () => [thing && boxShape(thing.box)]);
  redraw($("aimed-name"), thing, () => [thing && `${thing.label}, ${aim.place + 1} of ${draft.things.length}`]);
  drawGestures();
}

function placeBrush([x, y]) {
  for (const [name, value] of Object.entries({ cx: x, cy: y, r: brushRadius() })) $("brush-ring").setAttribute(name, value);
}

const boxShape = ([x, y, right, bottom]) => svg("rect", { x, y, width: right - x, height: bottom - y });

// Each gesture shows until the outline has taken it in.
function drawGestures() {
  const { waitingGestures, failed } = planOf(currentFile());
  redraw($("gestures"), [...(failed ? [] : waitingGestures), stroke], (all) => all.filter(Boolean).map(gestureShape));
}

function gestureShape({ action, shape, points, radius }) {
  const line = shape === "stroke" ? points : [middleOf(points), middleOf(points)];
  return svg("polyline", { class: `${action} ${shape}`, points: line.join(" "), "stroke-width": shape === "stroke" ? 2 * radius : 14 });
}

const middleOf = (points) => [0, 1].map((axis) => (points[0][axis] + points.at(-1)[axis]) / 2);
