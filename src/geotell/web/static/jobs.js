// Keeps the requests in step with the store: it starts those that the shown file's plan lacks, and
// stops those whose version has gone. A failure is kept like a result, so nothing is retried unasked.

import { address, follow } from "./api.js";
import { planOf } from "./plan.js";
import { currentFile, fileWith, reportingTo, state, updateFile } from "./store.js";
import { backdropArrived } from "./uploads.js";

// A full-size copy would hold up the draft of the next edit.
const PAUSES_MS = { draft: 0, place: 300, copy: 700, video: 300 };

export function reconcileJobs() {
  for (const job of state.jobs.filter(isOutdated)) end(job, () => ({}));
  const file = currentFile();
  for (const step of file ? Object.values(planOf(file).steps) : []) {
    // One job at a time in each queue, which also stays within a browser's six connections.
    if (!step.isSettled && state.jobs.every((job) => job.queue !== step.queue)) start(file, step);
  }
}

export const cancel = (job) => fail(job, { isCancelled: true });

// A video's copy takes long, so it goes on while another file is shown.
function isOutdated({ key, name, queue, version }) {
  const file = fileWith(key);
  const isWanted = queue === "video" ? file && !file.choices.isClosed : file && file === currentFile();
  return !isWanted || planOf(file).steps[name]?.version !== version;
}

async function start({ key }, { name, queue, version, path, body }) {
  const job = { key, name, queue, version, controller: new AbortController(), progress: null };
  // The server is about to replace the last copy, so that one cannot be counted on from here.
  const withoutCopy = ({ results }) => (name === "copy" ? { results: { ...results, copy: undefined } } : {});
  updateFile(key, withoutCopy, { jobs: [...state.jobs, job] });
  try {
    await new Promise((resume) => setTimeout(resume, PAUSES_MS[queue]));
    await backdropArrived(body);
    const value = await follow(address(path, { purpose: "shown" }), body, reportingTo(job));
    end(job, ({ results }) => ({ results: { ...results, [name]: { version, body, value } } }));
  } catch ({ message }) {
    fail(job, { message });
  }
}

function fail(job, failure) {
  end(job, ({ failures }) => ({ failures: { ...failures, [job.name]: { ...failure, version: job.version } } }));
}

function end(job, change) {
  if (job.controller.signal.aborted) return;
  job.controller.abort();
  updateFile(job.key, change, { jobs: state.jobs.filter((other) => other !== job) });
}
