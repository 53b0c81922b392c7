// Fills the store from the server, and joins it to the work and to the screen.

import { showFile } from "./actions.js";
import { getJson } from "./api.js";
import { resumeDownloads } from "./downloads.js";
import { reconcileJobs } from "./jobs.js";
import { planOf } from "./plan.js";
import { hasUnsavedChanges } from "./saving.js";
import { currentFile, newFile, openFiles, subscribe, update } from "./store.js";
import { isUploading } from "./uploads.js";
import { drawCopy } from "./views/copy.js";
import { drawCopyList } from "./views/copy-list.js";
import { $, canTakeFocus, show } from "./views/dom.js";
import { drawFindings } from "./views/findings.js";
import { drawGuesses } from "./views/guesses.js";
import { drawStage } from "./views/stage.js";
import { acceptFiles, drawStrip } from "./views/strip.js";
import { drawTasks } from "./views/tasks.js";

function draw() {
  const [file, focused] = [currentFile(), document.activeElement];
  show($("welcome"), !file);
  for (const id of ["workspace", "file-bar", "header-actions"]) show($(id), file);
  drawStrip();
  drawCopyList();
  drawTasks();
  for (const drawPart of file ? [drawStage, drawFindings, drawCopy, drawGuesses] : []) drawPart(file, planOf(file));
  if (focused !== document.body && !canTakeFocus(focused)) moveFocusFrom(focused);
}

// Else the keyboard would start again from the top of the page.
function moveFocusFrom(lost) {
  const neighbours = lost.closest(".toolbar, .card")?.querySelectorAll("button, input") ?? [];
  const lastResorts = document.querySelectorAll("#strip [aria-current=true], #welcome button");
  [...neighbours, ...lastResorts].find(canTakeFocus)?.focus({ preventScroll: true });
}

const { files, downloaded, ...server } = await getJson("/state");
update({ server, downloaded, files: files.map(newFile) });
subscribe(reconcileJobs, draw);
showFile(openFiles()[0]?.key);
resumeDownloads();
acceptFiles();

window.onbeforeunload = (event) => {
  if (hasUnsavedChanges() || isUploading()) event.preventDefault();
};
