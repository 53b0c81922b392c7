// Changes the user's choices for a file, and leaves them with the server so that they outlast a
// reload. If another tab has saved first, this tab's changes are made again on top of that tab's.

import { sendJson } from "./api.js";
import { UNTOUCHED, dismiss, fileWith, notify, updateFile } from "./store.js";

const SUBJECT = "Not saved";
const RETRY_MS = 3000;

// By each file's key, the changes that the server lacks.
const unsaved = new Map();
let isSending = false;

export const hasUnsavedChanges = () => unsaved.size > 0;

// `change` is given the choices, and gives those that differ. It may be called again.
export function choose(key, change) {
  unsaved.set(key, [...(unsaved.get(key) ?? []), change]);
  updateFile(key, ({ choices }) => ({ choices: changed(choices, change) }));
  if (!isSending) sendAll();
}

const changed = (choices, change) => ({ ...choices, ...change(choices) });

async function sendAll() {
  isSending = true;
  while (unsaved.size) {
    const [key] = unsaved.keys();
    await send(key).then(() => dismiss(SUBJECT), (error) => recover(key, error));
  }
  isSending = false;
}

async function send(key) {
  if (!fileWith(key)) return unsaved.delete(key);
  const [{ name, revision, choices }, count] = [fileWith(key), unsaved.get(key).length];
  const { isSaved, saved } = await sendJson(`/files/${key}/saved`, { revision: revision + 1, state: choices }, "PUT");
  const rest = unsaved.get(key).slice(isSaved ? count : 0);
  unsaved.delete(key);
  if (rest.length) unsaved.set(key, rest);
  if (isSaved) return updateFile(key, () => ({ revision: saved.revision }));
  const theirs = { ...UNTOUCHED, ...saved.state, isClosed: false };
  updateFile(key, () => ({ revision: saved.revision, choices: rest.reduce(changed, theirs) }));
  notify(name, "Another tab changed it too. You now see the changes from both.", "note");
}

// A refusal is final. A server that does not answer may yet do so.
async function recover(key, { message, status }) {
  if (status) {
    unsaved.delete(key);
    notify(fileWith(key)?.name ?? SUBJECT, `Your last change was not saved. ${message}`);
  } else {
    notify(SUBJECT, `A reload would lose your last changes. ${message}`);
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}
