// Says which copy came from which original, since a copy's own name tells nothing.

import { planOf } from "../plan.js";
import { photoWith, state } from "../store.js";
import { $, html, redraw, show } from "./dom.js";

const levelName = (level) => $("levels").querySelector(`[value=${level}] + span strong`).textContent;

export function drawCopyList() {
  const closed = Object.entries(state.downloaded)
    .filter(([key]) => !photoWith(key))
    .map(([, { original, name, level }]) => [original, name, levelName(level), "Yes, and closed"]);
  const rows = [...closed, ...state.photos.map(cellsOf)];
  show($("copy-list"), rows.length);
  redraw($("copy-rows"), rows, () => rows.map((cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell)))));
}

function cellsOf(photo) {
  const [{ copy, level, steps }, last] = [planOf(photo), state.downloaded[photo.key]];
  const status = last ? (last.version === steps.copy?.version ? "Yes" : "An earlier copy") : "No";
  return [photo.name, (copy ?? last)?.name ?? "Not made yet", levelName(level), status];
}
