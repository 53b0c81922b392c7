// The true position, and where a model puts the photo before and after.

import { setPlace } from "../actions.js";
import { planOf } from "../plan.js";
import { ask, obstacleTo } from "../questions.js";
import { currentFile, fileWith, notify, state, update } from "../store.js";
import { $, button, html, redraw, sentence, show } from "./dom.js";
import { drawMap } from "./map.js";

const LOCAL_CAVEAT =
  "This model is far weaker than hosted ones, so its failure is no assurance. " +
  "It runs on this computer, after a download on first use (3.5 GB for local:large).";
const SHOWN = { before: "The original", after: "The copy" };

const chosenModel = () => state.server.models[$("model").selectedIndex];

export function drawGuesses(file, plan) {
  const { models, localMissing } = state.server;
  show($("model-card"), !file.seconds);
  redraw($("model"), models, () => models.map(({ name }) => html("option", {}, name)));
  show($("model"), models.length > 1);
  show($("model-controls"), models.length);
  $("model-missing").textContent = localMissing;
  if (models.length === 0) return;
  const { destination } = chosenModel();
  const obstacle = obstacleTo(file, chosenModel());
  // It stays focusable, so that the keyboard keeps its place while the model answers.
  $("ask").setAttribute("aria-disabled", Boolean(obstacle));
  $("ask-note").textContent = obstacle;
  $("caveat").textContent = destination
    ? `You will be asked before anything goes to ${destination}. Another model, or a person, may do better.`
    : LOCAL_CAVEAT;
  drawPlace(file, plan);
  drawAnswer(file, plan);
}

function drawPlace({ choices: { at }, position }, { place, steps }) {
  if ($("at").value !== at) $("at").value = at;
  const refusal = steps.place?.failure?.message;
  const otherwise = position ? "Left empty, it is the position in the file." : "Without it, only the nearest city is named.";
  const reading = place?.choices ? "Which of these is it?" : place && `Taken as ${place.words}.`;
  $("at").setAttribute("aria-invalid", Boolean(refusal));
  redraw($("at-note"), refusal ?? (at.trim() ? reading : otherwise), (words) => [words]);
  redraw($("at-choices"), place?.choices ?? [], (labels) => labels.map((label) => button(label, () => pickPlace(label))));
}

function pickPlace(label) {
  $("at").focus();
  setPlace(label);
}

function drawAnswer({ answer, position }, { place, questionVersion }) {
  const isCurrent = answer?.version === questionVersion;
  const guesses = Object.entries((isCurrent && answer.guesses) || {});
  redraw($("guesses"), guesses, () => guesses.map(guessInWords));
  const outdated = answer?.guesses && "The copy or the position has changed. Ask again.";
  redraw($("guesses-note"), isCurrent ? answer.message : outdated, (words) => [words]);

  const truth = place ?? position;
  const marks = guesses
    .filter(([, guess]) => guess.mapped)
    .map(([when, { mapped, city }]) => ({ ...mapped, look: when, label: `${SHOWN[when]}: ${city.split(",")[0]}` }));
  show($("guess-map"), marks.length);
  if (marks.length) drawMap($("guess-map"), truth ? [{ ...truth, look: "truth", label: "True place" }, ...marks] : marks);
}

function guessInWords([when, { model, words, cues }]) {
  const basis = cues.length && html("small", {}, `It went by: ${cues.join(", ").replaceAll("_", " ")}.`);
  return html("div", {}, html("dt", {}, `${SHOWN[when]}, shown to ${model}`), html("dd", {}, sentence(`it ${words}`), basis));
}

function agreesToSend({ name }, { destination }) {
  const dialog = $("consent");
  $("consent-title").textContent = `Send ${name} to ${destination}?`;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

$("at").oninput = ({ target }) => setPlace(target.value);
$("model").onchange = () => update({});
$("ask").onclick = async () => {
  const [file, model] = [currentFile(), chosenModel()];
  if (obstacleTo(file, model) || (model.destination && !(await agreesToSend(file, model)))) return;
  const now = fileWith(file.key);
  if (now && planOf(now).copy === planOf(file).copy) ask(now, model);
  else notify(file.name, "Nothing was sent, since its copy changed while you were being asked.");
};
