// The work in hand, each part with its step and a way to cancel it, and messages for the user.

import { forgetClosed, reopenClosed } from "../actions.js";
import { cancelDownload } from "../downloads.js";
import { cancel, photosToDownload } from "../jobs.js";
import { planOf } from "../plan.js";
import { dismiss, photoWith, state } from "../store.js";
import { cancelUploads } from "../uploads.js";
import { $, button, drawEach, html, redraw, sentence } from "./dom.js";

export const STEP_NAMES = {
  position: "Reading the position",
  scene: "Finding what a model goes by",
  things: "Finding the subject",
  copy: "Making the copy",
  verdict: "Checking the copy with a model",
  guesses: "Asking the model",
};

export function drawTasks() {
  drawEach($("tasks"), [uploadTask(), downloadTask(), ...state.jobs.map(jobTask)].filter(Boolean), row, refresh);
  redraw($("notices"), [state.notices, state.closed?.photo.name], ([notices, closed]) => [
    ...notices.map(({ subject, message, mood }) =>
      notice(mood, subject, message, button("Dismiss", () => dismiss(subject), "quiet")),
    ),
    state.closed && notice("note", closed, "Closed.", button("Undo", reopenClosed), button("Forget it", forgetClosed, "quiet")),
  ]);
}

function uploadTask() {
  const { arriving } = state;
  const done = arriving.findIndex(({ isDone }) => !isDone);
  if (done < 0) return null;
  const title = `Looking at ${arriving[done].file.name}${arriving.length > 1 ? ` (${done + 1} of ${arriving.length})` : ""}`;
  return { id: "upload", title, progress: arriving[done].progress, stop: cancelUploads };
}

function downloadTask() {
  if (!state.download) return null;
  const photos = photosToDownload();
  const done = photos.filter((photo) => planOf(photo).isSettled).length;
  const total = photos.length + state.arriving.filter(({ isDone }) => !isDone).length;
  const progress = state.download.key ? { task: "Waiting for the copy" } : { task: `${done} of ${total} are ready`, done, total };
  return { id: "download", title: "Preparing the download", progress, stop: cancelDownload };
}

function jobTask({ key, name, queue, progress }) {
  const title = `${STEP_NAMES[name]}: ${photoWith(key)?.name}`;
  return { id: `${queue} ${key}`, title, progress, stop: () => cancel(state.jobs.find((job) => job.queue === queue)) };
}

const row = ({ stop }) =>
  html("li", {}, html("div", {}, html("strong", {}), html("small", { class: "muted" }), html("progress", {})), button("Cancel", stop));

function refresh(item, { title, progress }) {
  const [heading, step, bar] = item.firstChild.children;
  redraw(heading, title, () => [title]);
  redraw(step, progress?.task, (task) => [task && sentence(task).slice(0, -1)]);
  bar.setAttribute("aria-label", title);
  if (progress?.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
}

const notice = (mood, subject, message, ...buttons) =>
  html("li", { class: mood }, html("span", {}, html("strong", {}, `${subject}: `), message), ...buttons);
