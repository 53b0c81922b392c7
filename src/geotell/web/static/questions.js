// Shows a model a photo and its copy. A question leaves at once or never: it waits in no queue, and
// nothing but the user's click starts one.

import { address, follow } from "./api.js";
import { planOf } from "./plan.js";
import { reportingTo, state, update, updateFile } from "./store.js";

// Why the model cannot be asked about this file now, if it cannot.
export function obstacleTo(file, model) {
  const { copy, place } = planOf(file);
  const other = state.questions.find((question) => Boolean(question.model.destination) === Boolean(model.destination));
  if (other) return `Wait for the answer about ${other.name}, or cancel it.`;
  if (!copy) return "There is no copy to show it yet.";
  if (file.choices.at.trim() && !place?.words) return "The place that you typed must be clear first.";
  return null;
}

export async function ask(file, model) {
  const { copy, questionVersion: version } = planOf(file);
  const question = { key: file.key, name: file.name, model, controller: new AbortController(), progress: null };
  const body = { model: model.name, at: file.choices.at, agreed_to: model.destination };
  update({ questions: [...state.questions, question] });
  const answer = await follow(address(`/copies/${copy.key}/guesses`), body, reportingTo(question)).then(
    (guesses) => ({ version, guesses }),
    ({ name, message, status }) => ({ version, status, message: name === "AbortError" ? "You cancelled it." : message }),
  );
  // A refusal means that another tab has replaced the copy, so it is made again.
  const answered = ({ results }) => ({ answer, results: answer.status ? { ...results, copy: undefined } : results });
  updateFile(file.key, answered, { questions: state.questions.filter((other) => other !== question) });
}
