// A download waits until each of its photos has the copy that the page shows, and only then starts.

import { tryAgain } from "./actions.js";
import { address, request, saveFile } from "./api.js";
import { abandon, forgetCopy, photosToDownload } from "./jobs.js";
import { planOf } from "./plan.js";
import { dismiss, notify, photoWith, state, update } from "./store.js";
import { verdictInWords } from "./verdict.js";

const SUBJECT = "Download";

// Without a key it is of every photo, those that are still arriving included.
export function startDownload(key) {
  dismiss(SUBJECT);
  for (const photo of key ? [photoWith(key)] : state.photos) {
    if (!planOf(photo).copy) tryAgain(photo.key);
  }
  update({ download: { key, closed: [] } });
}

export function cancelDownload() {
  update({ download: null });
  state.jobs.filter(({ key }) => key !== state.currentKey && !photoWith(key).asked).forEach(abandon);
}

let isProbing = false;

export async function advanceDownload() {
  const url = !isProbing && readyAddress();
  if (url === "") finish();
  if (!url) return;
  // A browser says nothing when a download fails, so the server is asked first.
  isProbing = true;
  const error = await request(url).then(({ body }) => void body.cancel(), (refusal) => refusal);
  isProbing = false;
  if (url !== readyAddress()) {
    advanceDownload();
  } else if (!error) {
    saveFile(url);
    finish();
  } else if (error.status === 400 && !state.download.isSecondTry) {
    askForCopiesAgain();
  } else {
    update({ download: null });
    notify(SUBJECT, `Nothing was downloaded. ${error.message}`);
  }
}

// Null while there is more to wait for, and empty if no copy could be made.
function readyAddress() {
  const { download, arriving } = state;
  const plans = photosToDownload().map(planOf);
  if (!download || (!download.key && arriving.length) || !plans.every((plan) => plan.isSettled)) return null;
  const keys = plans.flatMap(({ copy }) => copy?.key ?? []);
  if (keys.length === 0) return "";
  return download.key ? address(`/copies/${keys[0]}`) : address("/copies", { keys });
}

// Another tab has replaced one of them.
function askForCopiesAgain() {
  const [download, photos] = [state.download, photosToDownload()];
  update({ download: null });
  for (const { key } of photos) forgetCopy(key);
  update({ download: { ...download, isSecondTry: true } });
}

function finish() {
  const { key: onlyKey, closed } = state.download;
  const downloaded = { ...state.downloaded };
  const remarks = closed
    .filter(({ key }) => (onlyKey ?? key) === key && !photoWith(key))
    .map(({ name }) => `${name} was left out, since you closed it.`);
  let count = 0;
  for (const photo of photosToDownload()) {
    const { copy, level, verdict, failed, steps } = planOf(photo);
    if (!copy) {
      remarks.push(`${photo.name} was left out: ${failed.failure.message.replace(/\.?$/, ".")}`);
      continue;
    }
    count += 1;
    downloaded[photo.key] = { original: photo.name, name: copy.name, level, version: steps.copy.version };
    if (level === "scene" && !verdict?.reached) {
      remarks.push(`${photo.name}: ${verdict ? verdictInWords(verdict) : "No model checked its copy."}`);
    }
  }
  update({ download: null, downloaded });
  const zipped = onlyKey ? [] : [`The zip file holds ${count} ${count === 1 ? "copy" : "copies"}.`];
  const lines = [...(count ? zipped : ["Nothing was downloaded."]), ...remarks];
  if (lines.length) notify(SUBJECT, lines.join("\n"), remarks.length ? "bad" : "note");
}
