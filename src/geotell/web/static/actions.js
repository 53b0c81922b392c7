// What the user can do to a file.

import { address, request } from "./api.js";
import { planOf } from "./plan.js";
import { choose } from "./saving.js";
import { currentFile, dismiss, fileWith, notify, openFiles, state, update, updateFile } from "./store.js";

export const showFile = (key) =>
  update({ currentKey: key ?? null, tool: null, zoom: 1, selectedId: null, aim: null, spotlight: null });

export function changeSettings(changes, key = state.currentKey) {
  choose(key, ({ settings }) => ({ settings: { ...settings, ...changes } }));
  // To choose again is to ask again for what was cancelled.
  tryAgain(key);
}

export function applyToAll() {
  const [source, others] = [currentFile(), openFiles().filter(({ key }) => key !== state.currentKey)];
  const undo = () => others.forEach(({ key, choices }) => changeSettings(choices.settings, key));
  for (const { key } of others) changeSettings(source.choices.settings, key);
  notify("All open files", `They now have the settings of ${source.name}.`, "note", undo);
}

export const setPlace = (at) => choose(state.currentKey, () => ({ at }));

export const tryAgain = (key) => updateFile(key, () => ({ failures: {} }));

function addEdit(what) {
  const edit = { id: crypto.randomUUID(), ...what };
  choose(state.currentKey, ({ edits }) => ({ edits: [...without(edits, edit), edit], undone: [] }));
}

const without = (edits, { id }) => edits.filter((other) => other.id !== id);

export const mend = (gesture) => addEdit({ gesture });

export const reset = () => addEdit({ reset: true });

// A mask that was found is named by `found`, its first shape. A null polygon deletes it.
export function putMask({ id, found, polygon }) {
  addEdit({ mask: { id, found, polygon } });
  update({ selectedId: polygon && id });
}

export const selectedMask = () => planOf(currentFile()).masks.find(({ id }) => id === state.selectedId);

function moveLast(from, to) {
  const edit = currentFile()?.choices[from].at(-1);
  if (!edit) return;
  choose(state.currentKey, (choices) => ({ [from]: without(choices[from], edit), [to]: [...without(choices[to], edit), edit] }));
}

export const undo = () => moveLast("edits", "undone");

export const redo = () => moveLast("undone", "edits");

// A closed file stays with the server, edits and all, until the user has it forgotten.
export function closeFile() {
  const { key, name } = currentFile();
  const place = openFiles().indexOf(currentFile());
  choose(key, () => ({ isClosed: true }));
  showFile((openFiles()[place] ?? openFiles().at(-1))?.key);
  notify("Closed", `${name} stays in the list below until you forget it.`, "note", () => reopen(key));
}

export function reopen(key) {
  dismiss("Closed");
  choose(key, () => ({ isClosed: false }));
  showFile(key);
}

export async function forget(key) {
  const { name } = fileWith(key);
  dismiss("Closed");
  try {
    await request(address(`/files/${key}`), { method: "DELETE" });
    update({ files: state.files.filter((file) => file.key !== key) });
  } catch ({ message }) {
    notify(name, message);
  }
}
