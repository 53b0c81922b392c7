// The true position, and where a model puts the photo before and after.

import { askModel, setPosition } from "../actions.js";
import { state, update } from "../store.js";
import { $, html, redraw, sentence, show } from "./dom.js";
import { drawMap } from "./map.js";

const LOCAL_CAVEAT =
  "This model is far weaker than hosted ones, so its failure is no assurance. " +
  "It runs on this computer, after a download on first use (3.5 GB for local:large).";
const SHOWN = { before: "The original", after: "The copy" };

const chosenModel = () => state.server.models[$("model").selectedIndex];

export function drawGuesses(photo, plan) {
  const { models, localMissing } = state.server;
  show($("model-card"), !photo.seconds);
  redraw($("model"), models, () => models.map(({ name }) => html("option", {}, name)));
  show($("model"), models.length > 1);
  show($("model-controls"), models.length);
  show($("model-missing"), localMissing);
  $("model-missing").textContent = localMissing;
  $("ask").disabled = Boolean(photo.asked || plan.steps.position?.failure);
  const destination = chosenModel()?.destination;
  $("caveat").textContent = destination
    ? `You will be asked before anything goes to ${destination}. Another model, or a person, may do better.`
    : LOCAL_CAVEAT;
  drawPosition(photo, plan);
  drawAnswers(photo, plan);
}

function drawPosition({ at, position }, { truth, steps }) {
  if ($("at").value !== at) $("at").value = at;
  const refusal = steps.position?.failure?.message;
  const otherwise = position ? "Left empty, it is the position in the file." : "Without it, only the nearest city is named.";
  $("at").setAttribute("aria-invalid", Boolean(refusal));
  redraw($("at-note"), refusal ?? (at.trim() ? truth && `Taken as ${truth.words}.` : otherwise), (words) => [words]);
}

function drawAnswers(photo, { guesses, truth, steps }) {
  const answers = Object.entries(guesses ?? {});
  redraw($("guesses"), answers, () => answers.map(answer));
  const outdated = !guesses && !photo.asked && photo.results.guesses && "The copy or the position has changed. Ask again.";
  redraw($("guesses-note"), steps.guesses?.failure?.message ?? outdated, (words) => [words]);

  const marks = answers
    .filter(([, guess]) => guess.mapped)
    .map(([when, { mapped, city }]) => ({ ...mapped, look: when, label: `${SHOWN[when]}: ${city.split(",")[0]}` }));
  show($("guess-map"), marks.length);
  if (marks.length) drawMap($("guess-map"), truth ? [{ ...truth, look: "truth", label: "True place" }, ...marks] : marks);
}

function answer([when, { model, words, cues }]) {
  const basis = cues.length && html("small", {}, `It went by: ${cues.join(", ").replaceAll("_", " ")}.`);
  return html("div", {}, html("dt", {}, `${SHOWN[when]}, shown to ${model}`), html("dd", {}, sentence(`it ${words}`), basis));
}

function agreesToSend({ destination }) {
  const dialog = $("consent");
  $("consent-host").textContent = destination;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

$("at").oninput = ({ target }) => setPosition(target.value);
$("model").onchange = () => update({});
$("ask").onclick = async () => {
  const [key, model] = [state.currentKey, chosenModel()];
  if (!model.destination || (await agreesToSend(model))) askModel(key, model);
};
