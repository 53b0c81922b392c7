// Hands the user's files to the server, one at a time.

import { changeSettings, choosePhoto, forgetClosed } from "./actions.js";
import { address, follow } from "./api.js";
import { newPhoto, notify, state, update } from "./store.js";

// A file stays in `state.arriving`, marked as done, until the last one is.
export async function addFiles(files, { isBackdrop = false } = {}) {
  const isIdle = state.arriving.length === 0;
  const added = files.map((file) => ({ file, isBackdrop, controller: new AbortController(), progress: null, isDone: false }));
  update({ arriving: [...state.arriving, ...added] });
  if (!isIdle || files.length === 0) return;
  // It may be what leaves no room for these.
  await forgetClosed();
  for (let next; (next = state.arriving.find(({ isDone }) => !isDone)); next.isDone = true) {
    const { file, controller } = next;
    await upload(next).catch(({ message }) => controller.signal.aborted || notify(file.name, message));
  }
  update({ arriving: [] });
}

export function cancelUploads() {
  for (const { controller } of state.arriving) controller.abort();
}

async function upload(arrival) {
  const { file, isBackdrop, controller: { signal } } = arrival;
  const onProgress = (progress) => {
    arrival.progress = progress;
    update({});
  };
  signal.throwIfAborted();
  onProgress({ task: "Reading the file" });
  const { maxUploadBytes: limit, videoSuffixes } = state.server;
  const isVideo = !isBackdrop && videoSuffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
  if (!isVideo && file.size > limit) throw new Error(`it is over the limit of ${limit / 1e6} MB`);
  await requireReadable(file);
  const path = isVideo ? "/videos" : isBackdrop ? "/backdrops" : "/photos";
  const added = await follow(address(path, { name: file.name }), file, { signal, onProgress });
  if (isBackdrop) return changeSettings({ backdrop: "picture", picture: { key: added.key, name: file.name } });
  update({ photos: [...state.photos, newPhoto(added)] });
  if (!state.currentKey) choosePhoto(added.key);
}

// Else a folder would look like a server that does not answer.
async function requireReadable(file) {
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
  } catch {
    throw new Error("it cannot be read. If it is a folder, drop the files that are in it");
  }
}
