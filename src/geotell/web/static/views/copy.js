// One file's settings, the checks on its copy, and its download.

import { applyToAll, changeSettings, tryAgain } from "../actions.js";
import { download } from "../downloads.js";
import { currentFile, openFiles, state, update } from "../store.js";
import { chooseBackdrop } from "../uploads.js";
import { $, counted, html, redraw, sentence, show } from "./dom.js";

const STYLES = { blend: "blended mask", fill: "solid mask" };
const SCENE_SHOWS = "The scene still shows the place. A person or an AI model may recognise it.";
const STILL_TELLS = "What is kept can still tell the place: clothes, a uniform, a menu or a reflection.";
const NO_SUBJECT = "No person or pet was found in it, so its scene cannot be hidden, and there is no copy.";
const NOTHING_KEPT = "Nothing is kept, so there is no copy.";
const KEEP_SOMETHING = "Choose Keep, and click what the photo is of.";
const OTHER_LEVELS = "You can choose another level above, which leaves the scene.";

const percent = (share) => (share < 0.005 ? "under 1%" : `${Math.round(share * 100)}%`);

export function drawCopy(file, plan) {
  const { level, style, backdrop, colour, picture, crop } = file.choices.settings;
  for (const radio of $("levels").elements) radio.checked = radio.value === level;
  show($("subject-options"), level === "subject");
  $("backdrop").value = backdrop;
  $("backdrop").querySelector("[value=transparent]").disabled = Boolean(file.seconds);
  $("backdrop-colour").value = colour;
  show($("backdrop-colour"), backdrop === "colour");
  show($("backdrop-change"), backdrop === "picture");
  $("backdrop-change").textContent = picture ? `Change ${picture.name}` : "";
  show($("crop-field"), !file.seconds);
  $("crop").checked = crop;
  $("style").value = style;
  show($("mute-field"), file.seconds);
  $("mute").checked = !plan.settings.sound;
  show($("apply-to-all"), openFiles().length > 1);
  const warnings = level === "subject" ? [] : [["warning", SCENE_SHOWS]];
  redraw($("checks"), [...warnings, ...copyLines(file, plan)], (lines) =>
    lines.map(([mood, words]) => html("li", { class: mood }, html("span", {}, words))),
  );
  show($("try-again"), plan.failed);
}

function copyLines({ seconds }, { copy, settings, failed, hasNoSubject }) {
  const isSlow = seconds && settings.level === "subject";
  if (hasNoSubject) return [["bad", settings.gestures.length ? NOTHING_KEPT : NO_SUBJECT], ["note", `${KEEP_SOMETHING} ${OTHER_LEVELS}`]];
  if (failed?.failure.isCancelled) return [["bad", "There is no copy, since you cancelled it."]];
  if (failed) return [["bad", `There is no copy. ${sentence(failed.failure.message)}`], ...(isSlow ? [["note", OTHER_LEVELS]] : [])];
  if (!copy) return [["note", `The copy is being made.${isSlow ? " At this level, each frame takes about a second." : ""}`]];
  const { maskCount, maskedShare, keptShare } = copy;
  return [
    keptShare && ["good", `${sentence(percent(keptShare)).slice(0, -1)} of the picture is kept, and the scene is gone.`],
    maskCount && ["good", `${counted(maskCount, STYLES[settings.style])}, covering ${percent(maskedShare)} of the picture.`],
    ["good", "The copy was read again, and holds no hidden data."],
    settings.level === "subject" && ["note", STILL_TELLS],
    ...copy.notes.map((note) => ["note", sentence(note)]),
  ].filter(Boolean);
}

$("levels").onchange = ({ target }) => changeSettings({ level: target.value });
$("style").onchange = ({ target }) => changeSettings({ style: target.value });
$("crop").onchange = ({ target }) => changeSettings({ crop: target.checked });
$("mute").onchange = ({ target }) => changeSettings({ sound: !target.checked });
$("backdrop").onchange = ({ target: { value } }) => {
  if (value !== "picture" || currentFile().choices.settings.picture) return changeSettings({ backdrop: value });
  // The choice counts once there is a picture. Until then the list shows the backdrop in use.
  update({});
  $("backdrop-file").click();
};
$("backdrop-colour").oninput = ({ target }) => changeSettings({ colour: target.value });
$("backdrop-change").onclick = () => $("backdrop-file").click();
$("backdrop-file").onchange = ({ target }) => {
  if (target.files.length) chooseBackdrop(target.files[0]);
  target.value = "";
};
$("apply-to-all").onclick = applyToAll;
$("try-again").onclick = () => tryAgain(state.currentKey);
$("download").onclick = () => download(currentFile());
