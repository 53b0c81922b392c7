// Leaves the user's edits with the server, so that they outlast a reload. The browser's own storage
// would write them, and the words that the masks cover, to disk.

import { address, request } from "./api.js";
import { state } from "./store.js";

const lastSent = new Map();
const unsent = new Map();
const seen = new WeakSet();
let isSending = false;

export const hasUnsavedEdits = () => unsent.size > 0;

export function saveChanges() {
  offer("/saved", { settings: state.settings, downloaded: state.downloaded });
  for (const photo of state.photos.filter((one) => !seen.has(one))) {
    const { key, edits, at, ownLevel, results } = photo;
    seen.add(photo);
    offer(`/photos/${key}/saved`, { edits, at, ownLevel, results: { ...results, copy: undefined } });
  }
}

// What a tab starts with is not sent, lest it replace newer edits from another tab.
function offer(path, facts) {
  const body = JSON.stringify(facts);
  const isChanged = (lastSent.get(path) ?? body) !== body;
  lastSent.set(path, body);
  if (!isChanged) return;
  unsent.set(path, body);
  if (!isSending) send();
}

// One at a time, so that they arrive in order. If the server has stopped, the next job says so.
async function send() {
  isSending = true;
  for (const [path, body] of unsent) {
    await request(address(path), { method: "PUT", body }).catch(() => {});
    const newest = unsent.get(path);
    unsent.delete(path);
    if (newest !== body) unsent.set(path, newest);
  }
  isSending = false;
}
