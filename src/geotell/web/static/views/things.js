// The subject level: the things that are kept or dropped, and what stands behind them.

import { changeSettings, pointAt, toggleThing } from "../actions.js";
import { boxOf, contains } from "../shapes.js";
import { state, update } from "../store.js";
import { addFiles } from "../uploads.js";
import { $, drawEach, html, redraw, show, svg } from "./dom.js";

export function drawThings(photo, { level, things = [], settings: { backdrop, colour, picture } }) {
  const isSubject = level === "subject" && !photo.seconds;
  for (const id of ["subject-options", "subject-hint"]) show($(id), isSubject);
  const kept = things.filter(({ isKept }) => isKept);
  redraw($("kept-shapes"), things, () => kept.map(outline));
  redraw($("dropped-shapes"), things, () => things.filter(({ isKept }) => !isKept).map(outline));
  show($("removed"), kept.length);
  drawEach($("things"), things, checkbox, (item, { isKept }) => (item.control.checked = isKept));
  $("backdrop").value = backdrop;
  $("backdrop-colour").value = colour;
  show($("backdrop-colour"), backdrop === "colour");
  show($("backdrop-change"), backdrop === "picture");
  $("backdrop-change").textContent = picture ? `Change ${picture.name}` : "";
}

const outline = ({ outlines }) => svg("path", { d: outlines.map(({ polygon }) => `M${polygon.join("L")}Z`).join("") });

const checkbox = (thing) =>
  html(
    "label",
    { class: "chip option", onpointerenter: () => spotlight(thing), onpointerleave: () => spotlight(null) },
    html("input", { type: "checkbox", onchange: () => toggle(thing) }),
    thing.label,
  );

const spotlight = (thing) => update({ spotlight: thing && boxOf(thing.outlines.flatMap(({ polygon }) => polygon)) });

function toggle(thing) {
  spotlight(null);
  toggleThing(thing);
}

// Later things lie on top: what is held comes after who holds it, and what was chosen after both.
export function keepOrDropAt(things, point) {
  const thing = things.findLast(({ outlines }) => outlines.some(({ polygon }) => contains(polygon, point)));
  if (thing) toggleThing(thing);
  else pointAt(point.map(Math.round));
}

$("backdrop").onchange = ({ target: { value } }) => {
  // The choice counts once there is a picture.
  const needsPicture = value === "picture" && !state.settings.picture;
  changeSettings(needsPicture ? {} : { backdrop: value });
  if (needsPicture) $("backdrop-file").click();
};
$("backdrop-colour").oninput = ({ target }) => changeSettings({ colour: target.value });
$("backdrop-change").onclick = () => $("backdrop-file").click();
$("backdrop-file").onchange = ({ target }) => {
  addFiles([...target.files], { isBackdrop: true });
  target.value = "";
};
