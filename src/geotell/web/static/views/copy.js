// The choice of what to take out, the checks on the copy, and its download.

import { changeSettings, setLevel, setOwnLevel, tryAgain } from "../actions.js";
import { startDownload } from "../downloads.js";
import { planOf } from "../plan.js";
import { currentPhoto, state } from "../store.js";
import { verdictInWords } from "../verdict.js";
import { $, counted, html, redraw, sentence, show } from "./dom.js";
import { STEP_NAMES } from "./tasks.js";

const STYLES = { blend: "blended mask", fill: "solid mask" };
const STILL_TELLS = "What is kept can still tell the place: clothes, a uniform, a menu or a reflection.";

const percent = (share) => (share < 0.005 ? "under 1%" : `${Math.round(share * 100)}%`);

export function drawCopy(photo, plan) {
  for (const radio of $("levels").elements) radio.checked = radio.value === plan.level;
  for (const label of document.querySelectorAll(".needs-model")) {
    label.control.disabled = Boolean(state.server.localMissing);
  }
  show($("levels-missing"), state.server.localMissing);
  show($("own-level-field"), state.photos.length > 1 || photo.ownLevel);
  $("own-level").checked = Boolean(photo.ownLevel);
  $("style").value = state.settings.style;
  show($("mute-field"), photo.seconds);
  $("mute").checked = state.settings.mute;
  $("download").disabled = Boolean(state.download);
  redraw($("checks"), [...copyLines(plan), ...sceneLines(photo, plan), ...failureLines(plan)], (lines) =>
    lines.map(([mood, words]) => html("li", { class: mood }, html("span", {}, words))),
  );
  show($("try-again"), plan.failed?.name && plan.failed.name !== "position");
}

function copyLines({ copy, settings, failed }) {
  if (!copy) return [["note", failed ? "There is no copy." : "The copy is being made."]];
  const { maskCount, maskedShare, keptShare } = copy;
  return [
    ["good", `${copy.name} was read again, and holds no hidden data.`],
    ...(keptShare ? [["good", `${percent(keptShare)} of the picture is kept, and the rest is gone.`], ["note", STILL_TELLS]] : []),
    ...(maskCount ? [["good", `${counted(maskCount, STYLES[settings.style])}, covering ${percent(maskedShare)} of the picture.`]] : []),
    ...(maskCount || keptShare ? [] : [["note", "Nothing in the picture is masked."]]),
    ...copy.notes.map((note) => ["note", sentence(note)]),
  ];
}

function sceneLines(photo, { level, verdict, isSettled }) {
  if (level !== "scene") return [];
  if (verdict) return [[verdict.reached ? "note" : "bad", verdictInWords(verdict)]];
  const status = isSettled ? "No model has checked this copy." : "A model has yet to check this copy.";
  // A warning holds until a new check lifts it. Good news never outlives its copy.
  const hasFailed = photo.results.verdict?.value.reached === false;
  return [hasFailed ? ["bad", `${status} The last one did not pass.`] : ["note", status]];
}

function failureLines({ failed, copy }) {
  if (!failed) return [];
  const { name, failure } = failed;
  if (name === "position") return copy ? [] : [["bad", "Correct or clear the position that you typed."]];
  return [["bad", failure.isCancelled ? `${STEP_NAMES[name]} was cancelled.` : sentence(failure.message)]];
}

$("levels").onchange = ({ target }) => setLevel(target.value);
$("own-level").onchange = ({ target }) => setOwnLevel(target.checked ? planOf(currentPhoto()).level : null);
$("style").onchange = ({ target }) => changeSettings({ style: target.value });
$("mute").onchange = ({ target }) => changeSettings({ mute: target.checked });
$("try-again").onclick = () => tryAgain(state.currentKey);
$("download").onclick = () => startDownload(state.currentKey);
