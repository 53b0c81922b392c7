// The picture and its tools. The copy lies where its crop is in the original, so that a point is the
// same spot in every view, and nothing shifts under the pointer when the crop changes.

import { redo, reset, undo } from "../actions.js";
import { address } from "../api.js";
import { state, update } from "../store.js";
import { $, show, showPicture } from "./dom.js";
import { chooseTool, currentTool, toolsFor } from "./editor.js";
import { addMaskInMiddle, deleteMask, drawMasks } from "./mask-tool.js";
import { drawMending } from "./mend-tool.js";
import { drawPlayer } from "./player.js";
import { drawZoom } from "./zoom.js";

export function drawStage(file, plan) {
  const [{ view }, tool, tools] = [state, currentTool(), toolsFor(file)];
  const isPlaying = drawPlayer(file, plan.copy);
  const isEditable = view !== "both" && !isPlaying;
  const isMending = tool === "keep" || tool === "remove";
  for (const button of $("views").children) button.setAttribute("aria-pressed", button.value === view);
  for (const button of $("tools").children) {
    show(button, tools.includes(button.value));
    button.setAttribute("aria-pressed", isEditable && button.value === tool);
  }
  const hint = isEditable ? (isMending ? "mend" : tool === "move" && tools.includes("keep") ? "choose" : tool) : view;
  for (const part of document.querySelectorAll("[data-for]")) show(part, part.dataset.for === hint);
  $("frame").dataset.tool = tool;
  show($("editor"), isEditable);
  show($("comparison"), view === "both");
  $("undo").disabled = file.choices.edits.length === 0;
  $("redo").disabled = file.choices.undone.length === 0;
  $("reset").disabled = !plan.isEdited;
  drawPictures(file, plan);
  drawZoom();
  drawMasks(file, plan, tool === "mask");
  drawMending(plan, isMending);
}

function drawPictures({ key, size: [width, height] }, { shown, isUpdating }) {
  const [{ view }, original] = [state, address(`/files/${key}/preview`)];
  $("frame").dataset.view = shown ? view : "original";
  $("viewport").style.setProperty("--shape", width / height);
  $("overlay").setAttribute("viewBox", `0 0 ${width} ${height}`);
  showPicture($("original"), original);
  if ($("kept").getAttribute("href") !== original) $("kept").setAttribute("href", original);
  showPicture($("protected"), shown?.picture);
  const [left, top, right, bottom] = shown?.window ?? [0, 0, width, height];
  const shares = { left: left / width, top: top / height, width: (right - left) / width, height: (bottom - top) / height };
  for (const [side, share] of Object.entries(shares)) $("protected").style[side] = `${share * 100}%`;
  const missing = `The original: ${isUpdating ? "the copy is being made" : "there is no copy"}`;
  $("status-tag").textContent = !shown && view !== "original" ? missing : isUpdating ? "Updating…" : "";
}

for (const button of $("views").children) button.onclick = () => update({ view: button.value });
for (const button of $("tools").children) {
  button.onclick = () => {
    chooseTool(button.value);
    $("editor").focus({ preventScroll: true });
  };
}
$("add-mask").onclick = addMaskInMiddle;
$("delete-mask").onclick = deleteMask;
$("undo").onclick = undo;
$("redo").onclick = redo;
$("reset").onclick = reset;
$("divider").oninput = ({ target }) => $("frame").style.setProperty("--divider", `${target.value}%`);

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target === $("at") || $("consent").open) return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) redo();
  else undo();
};
