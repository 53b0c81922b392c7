// The row of open files, and the ways to add and close one.

import { closeFile, showFile } from "../actions.js";
import { address } from "../api.js";
import { downloadAll } from "../downloads.js";
import { openFiles, state } from "../store.js";
import { addFiles } from "../uploads.js";
import { $, drawEach, html } from "./dom.js";
import { headline } from "./findings.js";

export function drawStrip() {
  const items = openFiles().map((file) => ({ id: file.key, file }));
  drawEach($("strip"), items, thumbnail, markIfCurrent);
}

function markIfCurrent(tab, { id }) {
  const isCurrent = id === state.currentKey;
  if (isCurrent && tab.ariaCurrent !== "true") tab.scrollIntoView({ block: "nearest", inline: "nearest" });
  tab.ariaCurrent = isCurrent;
}

function thumbnail({ file }) {
  const [severity, words] = headline(file);
  return html(
    "button",
    { type: "button", title: file.name, onclick: () => showFile(file.key) },
    html("img", { src: address(`/files/${file.key}/preview`), alt: "", loading: "lazy" }),
    html("span", {}, html("strong", {}, file.name), html("small", { class: severity }, words)),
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
// The second click of a double click would close the next file.
$("close").onclick = ({ detail }) => detail > 1 || closeFile();
$("download-all").onclick = downloadAll;
