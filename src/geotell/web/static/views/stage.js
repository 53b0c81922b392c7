// The picture: the copy, the original, or both at once.

import { redo, reportLostCopy, selectedMask, undo } from "../actions.js";
import { address } from "../api.js";
import { state, update } from "../store.js";
import { $, show, showPicture } from "./dom.js";
import { addMaskInMiddle, deleteMask, drawEditor } from "./editor.js";
import { drawPlayer } from "./player.js";

export function drawStage(photo, { copy, failed }) {
  const { view } = state;
  const isComparing = view === "both";
  for (const button of $("views").children) button.setAttribute("aria-pressed", button.value === view);
  $("frame").dataset.view = copy || isComparing ? view : "original";
  $("frame").style.setProperty("--shape", photo.size[0] / photo.size[1]);
  showPicture($("original"), address(`/photos/${photo.key}/preview`));
  showPicture($("protected"), copy && address(`/copies/${copy.key}/preview`));
  const isPlaying = drawPlayer(photo, copy);
  for (const id of ["editor", "edit-actions", "edit-hint"]) show($(id), !isComparing && !isPlaying);
  for (const id of ["comparison", "compare-hint"]) show($(id), isComparing);
  show($("no-copy-tag"), !copy && view !== "original");
  $("no-copy-tag").textContent = `The original: ${failed ? "there is no copy" : "the copy is being made"}`;
  show($("copy-tag"), copy);
  $("delete-mask").disabled = !selectedMask();
  $("undo").disabled = photo.past.length === 0;
  $("redo").disabled = photo.future.length === 0;
  drawEditor();
}

for (const button of $("views").children) button.onclick = () => update({ view: button.value });
$("add-mask").onclick = addMaskInMiddle;
$("delete-mask").onclick = deleteMask;
$("undo").onclick = undo;
$("redo").onclick = redo;
$("divider").oninput = ({ target }) => $("frame").style.setProperty("--divider", `${target.value}%`);
$("protected").onerror = reportLostCopy;

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target === $("at")) return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) redo();
  else undo();
};
