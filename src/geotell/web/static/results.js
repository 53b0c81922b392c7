// Puts the checks on a copy, and a model's guesses, into words.

import { $, counted, html, sentence } from "./dom.js";

const LOCAL_CAVEAT =
  "This model is far weaker than hosted ones, so its failure is no assurance. " +
  "It runs on this computer, after a download on first use.";

const line = (mood, words) => html("li", { class: mood }, words);

export function showChecks(photo, level) {
  const copy = photo.copyAt(level);
  const lines = copy ? checksOf(copy, photo, level) : [line("note", "The copy is not made yet.")];
  // A live region is read aloud at each change, so an unchanged one is left alone.
  const words = lines.map((item) => item.textContent).join("");
  if ($("checks").textContent !== words) $("checks").replaceChildren(...lines);
}

function checksOf(copy, photo, level) {
  const share = copy.maskedShare < 0.005 ? "under 1" : Math.round(copy.maskedShare * 100);
  const masks = counted(photo.masksAt(level).length, "solid mask");
  return [
    line("good", `${copy.name} was read again, and holds no hidden data.`),
    copy.masksOpaque
      ? line("good", `${masks}, covering ${share}% of the picture.`)
      : line("note", "Nothing in the picture is covered."),
    ...copy.notes.map((note) => line("note", sentence(note))),
    ...(level === "scene" ? [sceneLine(photo.verdictAt(level))] : []),
  ];
}

function sceneLine(verdict) {
  if (!verdict) return line("note", "The masks have changed since the model tried. Ask it again below.");
  return line(verdict.reached ? "note" : "bad", verdict.verdict);
}

export function showGuesses(guesses, model) {
  const rows = Object.entries(guesses ?? {}).map(([when, guess]) => {
    const cues = guess.cues.length && `It went by: ${guess.cues.join(", ").replaceAll("_", " ")}.`;
    const words = html("dd", {}, sentence(`it ${guess.words}`), cues && html("small", {}, cues));
    return html("div", {}, html("dt", {}, `${when === "before" ? "The original" : "The copy"}, shown to ${guess.model}`), words);
  });
  $("guesses").replaceChildren(...rows);
  $("caveat").textContent = model?.destination
    ? `You will be asked before anything goes to ${model.destination}. Another model, or a person, may do better.`
    : LOCAL_CAVEAT;
}
