// Fills the store from the server, and joins it to the work and to the screen.

import { forgetClosed } from "./actions.js";
import { getJson } from "./api.js";
import { advanceDownload } from "./downloads.js";
import { reconcileJobs } from "./jobs.js";
import { planOf } from "./plan.js";
import { hasUnsavedEdits, saveChanges } from "./saving.js";
import { currentPhoto, newPhoto, state, subscribe, update } from "./store.js";
import { drawCopy } from "./views/copy.js";
import { drawCopyList } from "./views/copy-list.js";
import { $, show } from "./views/dom.js";
import { drawFindings } from "./views/findings.js";
import { drawGuesses } from "./views/guesses.js";
import { drawStage } from "./views/stage.js";
import { acceptFiles, drawStrip } from "./views/strip.js";
import { drawTasks } from "./views/tasks.js";
import { drawThings } from "./views/things.js";

function draw() {
  const photo = currentPhoto();
  show($("welcome"), !photo);
  for (const id of ["workspace", "photo-bar", "header-actions"]) show($(id), photo);
  drawStrip();
  drawCopyList();
  drawTasks();
  if (!photo) return;
  for (const drawPart of [drawStage, drawThings, drawFindings, drawCopy, drawGuesses]) drawPart(photo, planOf(photo));
}

const { photos, saved, ...server } = await getJson("/state");
subscribe(reconcileJobs, advanceDownload, saveChanges, draw);
update({ ...saved, server, photos: photos.map(newPhoto), currentKey: photos[0]?.key ?? null });
acceptFiles();

window.onbeforeunload = (event) => {
  if (hasUnsavedEdits() || state.arriving.length) event.preventDefault();
};
window.onpagehide = forgetClosed;
