// Holds the page's state, and joins its controls to the work.

import { address, download, getJson, job, request } from "./api.js";
import { $, html } from "./dom.js";
import { Editor } from "./editor.js";
import { headline, showFindings } from "./findings.js";
import { Photo } from "./photo.js";
import { showChecks, showGuesses } from "./results.js";
import { notify, runForEach, runTask } from "./tasks.js";

const PAUSE_BEFORE_COPY_MS = 400;

const settings = await getJson("/state");
const photos = settings.photos.map((described) => new Photo(described));
const editor = new Editor($("masks"), refresh);
const arriving = [];
let current = null;
let level = "text";
let comparing = false;
let copyTimer;
let preparing = false;

function select(photo) {
  current = photo ?? null;
  if (current) {
    $("original").src = current.preview;
    $("frame").style.setProperty("--shape", current.size[0] / current.size[1]);
    $("at").value = current.at;
    $("at-field").hidden = Boolean(current.position);
    showFindings(current, (box) => editor.spotlight(box));
  }
  refresh();
}

// Redraws, and makes the copy once the edits pause, so that it is ready when it is wanted.
function refresh() {
  render();
  clearTimeout(copyTimer);
  if (current && !current.copyAt(level)) copyTimer = setTimeout(prepareCurrent, PAUSE_BEFORE_COPY_MS);
}

async function prepareCurrent() {
  if (preparing) return;
  const [photo, wanted] = [current, level];
  preparing = true;
  const finished = await runTask("Making the copy", (task) => photo.prepare(wanted, task));
  preparing = false;
  if (!finished && photo.needsScene(level)) setLevel("text");
  else if (finished || photo !== current) refresh();
}

function setLevel(chosen) {
  level = chosen;
  document.querySelector(`input[name=level][value=${level}]`).checked = true;
  refresh();
}

function render() {
  $("welcome").hidden = Boolean(current);
  for (const id of ["workspace", "photo-bar", "header-actions"]) $(id).hidden = !current;
  renderStrip();
  if (!current) return;
  editor.show(current, level);
  $("view-edit").setAttribute("aria-pressed", !comparing);
  $("view-compare").setAttribute("aria-pressed", comparing);
  for (const id of ["masks", "edit-actions", "edit-hint"]) $(id).toggleAttribute("hidden", comparing);
  for (const id of ["comparison", "compare-hint"]) $(id).hidden = !comparing;
  $("delete-mask").disabled = !editor.selected;
  $("undo").disabled = !current.canUndo;
  $("redo").disabled = !current.canRedo;
  const copy = current.copyAt(level);
  const preview = copy && address(`/copies/${copy.key}/preview`);
  if (!preview) $("protected").removeAttribute("src");
  else if ($("protected").getAttribute("src") !== preview) $("protected").src = preview;
  $("after-tag").textContent = copy ? "After" : "Not made yet";
  showChecks(current, level);
  showGuesses(current.guessesAt(level), chosenModel());
}

function renderStrip() {
  const strip = $("strip");
  for (const photo of photos.slice(strip.children.length)) {
    const [severity, words] = headline(photo);
    const label = html("span", {}, html("strong", {}, photo.name), html("small", { class: severity }, words));
    const thumbnail = html("img", { src: photo.preview, alt: "", loading: "lazy" });
    strip.append(html("button", { type: "button", onclick: () => select(photo) }, thumbnail, label));
  }
  photos.forEach((photo, place) => strip.children[place].setAttribute("aria-current", photo === current));
}

async function addFiles(files) {
  const isIdle = arriving.length === 0;
  arriving.push(...files);
  if (!isIdle || arriving.length === 0) return;
  await runForEach("Looking at your photos", arriving, addFile);
  arriving.length = 0;
}

async function addFile(file, task) {
  if (file.size > settings.maxUploadBytes) {
    throw new Error(`it is over the limit of ${settings.maxUploadBytes / 1e6} MB`);
  }
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error("it cannot be read. If it is a folder, drop the photos that are in it");
  });
  const described = await job(address("/photos", { name: file.name }), new Blob([bytes]), task);
  photos.push(new Photo(described));
  if (current) render();
  else select(photos[0]);
}

function removeCurrent() {
  const [photo, place] = [current, photos.indexOf(current)];
  request(address(`/photos/${photo.key}`), { method: "DELETE" }).catch((error) => notify(photo.name, error.message));
  photos.splice(place, 1);
  $("strip").children[place].remove();
  select(photos[place] ?? photos.at(-1));
}

async function downloadCurrent() {
  const photo = current;
  await runTask("Preparing the download", async (task) => {
    download(address(`/copies/${(await photo.prepare(level, task)).key}`));
  });
  render();
}

async function downloadAll() {
  const [keys, wanted] = [[], level];
  const finished = await runForEach("Making the copies", [...photos], async (photo, task) => {
    keys.push((await photo.prepare(wanted, task)).key);
    const scene = photo.verdictAt(wanted);
    if (scene && !scene.reached) notify(photo.name, scene.verdict);
  });
  if (finished && keys.length) download(address("/copies", { keys }));
  render();
}

const chosenModel = () => settings.models[$("model").selectedIndex];

function agreesToSend({ destination }) {
  const dialog = $("consent");
  $("consent-host").textContent = destination;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function askModel() {
  const [photo, model] = [current, chosenModel()];
  if (model.destination && !(await agreesToSend(model))) return;
  $("ask").disabled = true;
  await runTask("Asking the model", (task) => photo.ask(model, level, task));
  $("ask").disabled = false;
  render();
}

function step(direction) {
  current?.[direction]();
  refresh();
}

function compare(wanted) {
  comparing = wanted;
  refresh();
}

const clicks = {
  "add-mask": () => editor.addInMiddle(),
  "delete-mask": () => editor.deleteSelected(),
  undo: () => step("undo"),
  redo: () => step("redo"),
  "view-edit": () => compare(false),
  "view-compare": () => compare(true),
  remove: removeCurrent,
  download: downloadCurrent,
  "download-all": downloadAll,
  ask: askModel,
};
for (const [id, action] of Object.entries(clicks)) $(id).onclick = action;
for (const button of document.querySelectorAll(".choose")) button.onclick = () => $("files").click();

$("files").onchange = ({ target }) => {
  addFiles([...target.files]);
  target.value = "";
};
$("levels").onchange = ({ target }) => setLevel(target.value);
$("model").onchange = render;
$("at").oninput = ({ target }) => (current.at = target.value);
$("divider").oninput = ({ target }) => $("frame").style.setProperty("--divider", `${target.value}%`);

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target === $("at")) return;
  event.preventDefault();
  step(key === "y" || event.shiftKey ? "redo" : "undo");
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  addFiles([...event.dataTransfer.files]);
};
// The photos outlast a reload, but the edits to their masks do not.
window.onbeforeunload = (event) => {
  if (photos.some((photo) => photo.canUndo)) event.preventDefault();
};

$("model").append(...settings.models.map(({ name }) => html("option", {}, name)));
$("model").hidden = settings.models.length < 2;
$("model-controls").hidden = settings.models.length === 0;
if (settings.localMissing) {
  $("level-scene").disabled = true;
  $("scene-note").textContent = "Needs the local model, which is not installed";
  $("model-missing").textContent = settings.localMissing;
  $("model-missing").hidden = false;
}
setLevel(level);
select(photos[0]);
// A file may have been chosen while this script was still loading.
$("files").dispatchEvent(new Event("change"));
