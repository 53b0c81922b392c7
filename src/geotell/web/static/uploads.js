// Hands the user's files to the server, one at a time, and the pictures for their backdrops.

import { changeSettings, showFile } from "./actions.js";
import { address, follow, request } from "./api.js";
import { currentFile, newFile, notify, reportingTo, state, update } from "./store.js";

let lastUpload = Promise.resolve();
// By key, the backdrops that are on their way.
const loadingBackdrops = new Map();

export const isUploading = () => state.arriving.length > 0 || loadingBackdrops.size > 0;

// A file stays in `state.arriving`, marked as done, until the last one is.
export function addFiles(files) {
  const arrivals = files.map((file) => ({ file, controller: new AbortController(), progress: null, isDone: false }));
  for (const arrival of arrivals) lastUpload = arrival.added = lastUpload.then(() => add(arrival));
  update({ arriving: [...state.arriving, ...arrivals] });
}

export function cancelUploads() {
  for (const { controller } of state.arriving) controller.abort();
}

// The choice counts from this moment, and whatever needs the picture waits for it.
export function chooseBackdrop(file) {
  const key = crypto.randomUUID();
  const sending = request(address(`/backdrops/${key}`), { method: "PUT", body: file });
  const settled = sending.catch(({ message }) => notify(file.name, message)).finally(() => loadingBackdrops.delete(key));
  loadingBackdrops.set(key, settled);
  changeSettings({ backdrop: "picture", picture: { key, name: file.name } });
}

export const backdropArrived = ({ picture }) => loadingBackdrops.get(picture);

// Gives the new file, or nothing if it could not be added.
async function add(arrival) {
  try {
    const file = newFile(await upload(arrival.file, reportingTo(arrival)));
    update({ files: [...state.files, file] });
    if (!currentFile()) showFile(file.key);
    return file;
  } catch ({ message }) {
    if (!arrival.controller.signal.aborted) notify(arrival.file.name, message);
  } finally {
    arrival.isDone = true;
    update({ arriving: state.arriving.every(({ isDone }) => isDone) ? [] : state.arriving });
  }
}

async function upload(file, reporting) {
  reporting.signal.throwIfAborted();
  reporting.onProgress({ task: "Reading the file" });
  const { maxUploadBytes: limit, videoSuffixes } = state.server;
  const isVideo = videoSuffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
  if (!isVideo && file.size > limit) throw new Error(`it is over the limit of ${limit / 1e6} MB`);
  await requireReadable(file);
  return follow(address(isVideo ? "/videos" : "/photos", { name: file.name }), file, reporting);
}

// Else a folder would look like a server that does not answer.
async function requireReadable(file) {
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
  } catch {
    throw new Error("it cannot be read. If it is a folder, drop the files that are in it");
  }
}
