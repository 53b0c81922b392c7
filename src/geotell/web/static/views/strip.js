// The row of open photos, and the ways to add and close one.

import { choosePhoto, closePhoto } from "../actions.js";
import { address } from "../api.js";
import { startDownload } from "../downloads.js";
import { state } from "../store.js";
import { addFiles } from "../uploads.js";
import { $, drawEach, html } from "./dom.js";
import { headline } from "./findings.js";

export function drawStrip() {
  const items = state.photos.map((photo) => ({ id: photo.key, photo }));
  drawEach($("strip"), items, thumbnail, (tab, { id }) => tab.setAttribute("aria-current", id === state.currentKey));
  $("download-all").disabled = Boolean(state.download);
}

function thumbnail({ photo }) {
  const [severity, words] = headline(photo);
  return html(
    "button",
    { type: "button", title: photo.name, onclick: () => choosePhoto(photo.key) },
    html("img", { src: address(`/photos/${photo.key}/preview`), alt: "", loading: "lazy" }),
    html("span", {}, html("strong", {}, photo.name), html("small", { class: severity }, words)),
  );
}

export function acceptFiles() {
  const picker = $("files");
  picker.onchange = () => {
    addFiles([...picker.files]);
    picker.value = "";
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
  // A file may have been chosen while the page was still loading.
  picker.onchange();
}

for (const button of document.querySelectorAll(".choose")) button.onclick = () => $("files").click();
$("close").onclick = closePhoto;
$("download-all").onclick = () => startDownload();
