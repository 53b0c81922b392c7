// Keeps the requests in step with the store: it starts those that a plan lacks, and stops those
// whose version has gone. A failure is kept like a result, so nothing is tried again unasked.

import { address, follow } from "./api.js";
import { planOf } from "./plan.js";
import { currentPhoto, notify, photoWith, state, update, updatePhoto } from "./store.js";

const PAUSE_FOR_MORE_EDITS_MS = 300;

export const photosToDownload = () =>
  state.photos.filter(({ key }) => state.download && (state.download.key ?? key) === key);

export function reconcileJobs() {
  for (const job of state.jobs.filter(isOutdated)) abandon(job);
  const asking = state.photos.filter((photo) => photo.asked);
  for (const photo of new Set([currentPhoto() ?? [], asking, photosToDownload()].flat())) {
    for (const step of Object.values(planOf(photo).steps)) {
      // One job at a time in each queue, which also stays within a browser's six connections.
      const isFree = state.jobs.every((job) => job.queue !== step.queue);
      if (isFree && !step.isSettled && (step.name !== "guesses" || photo.asked)) start(photo, step);
    }
  }
}

export const cancel = (job) => fail(job, { isCancelled: true, message: "You cancelled it." });

function isOutdated(job) {
  const photo = photoWith(job.key);
  return !photo || planOf(photo).steps[job.name]?.version !== job.version;
}

async function start(photo, { name, queue, version, path, body }) {
  const job = { key: photo.key, name, queue, version, controller: new AbortController(), progress: null };
  const { signal } = job.controller;
  const onProgress = (progress) => {
    job.progress = progress;
    update({});
  };
  update({ jobs: [...state.jobs, job] });
  // The server keeps one copy of a photo, so the last one cannot be counted on from here.
  if (name === "copy") forgetCopy(photo.key);
  if (!state.download && !photo.asked) await new Promise((resume) => setTimeout(resume, PAUSE_FOR_MORE_EDITS_MS));
  try {
    const value = await follow(address(path), body, { signal, onProgress });
    end(job, ({ results }) => ({ results: { ...results, [name]: { version, value } } }));
  } catch ({ message }) {
    fail(job, { message });
  }
}

export function abandon(job) {
  const photo = photoWith(job.key);
  end(job, () => ({}));
  if (photo && job.name === "guesses") notify(photo.name, "It changed, so the model is no longer being asked.", "note");
}

function fail(job, failure) {
  const failed = { [job.name]: { ...failure, version: job.version } };
  end(job, ({ failures }) => ({ failures: { ...failures, ...failed }, asked: null }));
}

function end(job, change) {
  if (job.controller.signal.aborted) return;
  job.controller.abort();
  // However a question ends, the user's agreement is used up. Undo must not send the photo again.
  const ended = (photo) => ({ ...change(photo), ...(job.name === "guesses" && { asked: null }) });
  updatePhoto(job.key, ended, { jobs: state.jobs.filter((other) => other !== job) });
}

// Asking for it again costs little: the server makes a new one only if it has lost this one.
export const forgetCopy = (key) => updatePhoto(key, ({ results }) => ({ results: { ...results, copy: undefined } }));
