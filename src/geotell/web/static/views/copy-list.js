// Says which copy came from which original, and lets a closed file be reopened or forgotten.

import { forget, reopen } from "../actions.js";
import { planOf } from "../plan.js";
import { fileWith, state } from "../store.js";
import { $, button, html, redraw, show } from "./dom.js";

const levelName = (level) => $("levels").querySelector(`[value=${level}] + span strong`).textContent;

export function drawCopyList() {
  const keys = new Set([...state.files.map(({ key }) => key), ...state.downloaded.map(({ file }) => file)]);
  const rows = [...keys].map(rowOf);
  show($("copy-list"), rows.length);
  redraw($("copy-rows"), rows, () => rows.map(drawRow));
}

function rowOf(key) {
  const [file, downloads] = [fileWith(key), state.downloaded.filter((row) => row.file === key)];
  const lines = downloads.map(({ name, settings }) => `${name}: ${levelName(settings.level)}`);
  const isBehind = file && !downloads.some((row) => JSON.stringify(row.settings) === JSON.stringify(planOf(file).settings));
  if (isBehind) lines.push(downloads.length ? "Your later changes are not downloaded" : "Nothing");
  return { key, name: file?.name ?? downloads[0].original, lines, isClosed: file?.choices.isClosed, isForgotten: !file };
}

function drawRow({ key, name, lines, isClosed, isForgotten }) {
  const closed = [button("Reopen", () => reopen(key)), button("Forget", () => forget(key), "quiet")];
  const status = isClosed ? closed : [isForgotten ? "Forgotten" : "Open"];
  return html("tr", {}, html("td", {}, name), html("td", {}, ...lines.map((line) => html("div", {}, line))), html("td", {}, ...status));
}
