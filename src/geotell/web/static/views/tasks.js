// The work in hand, each part with its step and a way to cancel it, and messages for the user.

import { cancelDownload } from "../downloads.js";
import { cancel } from "../jobs.js";
import { dismiss, fileWith, state } from "../store.js";
import { cancelUploads } from "../uploads.js";
import { $, button, drawEach, html, redraw, sentence } from "./dom.js";

const STEP_NAMES = { place: "Reading the place", draft: "Preparing", copy: "Making the copy" };

// A row keeps its task for as long as it is shown, so Cancel never reaches a later one.
const ids = new WeakMap();
const idOf = (task) => ids.get(task) ?? ids.set(task, crypto.randomUUID()).get(task);

export function drawTasks() {
  const tasks = [uploadTask(), ...state.orders.map(orderTask), ...state.jobs.map(jobTask), ...state.questions.map(questionTask)];
  drawEach($("tasks"), tasks.filter(Boolean), taskRow, refreshTask);
  const notices = state.notices.map((notice) => ({ ...notice, id: idOf(notice) }));
  const isNew = notices.length > 0 && $("notices").firstChild?.dataset.id !== notices[0].id;
  drawEach($("notices"), notices, noticeRow, () => {});
  if (isNew) $("notices").scrollTop = 0;
}

function uploadTask() {
  const { arriving } = state;
  const done = arriving.findIndex(({ isDone }) => !isDone);
  if (done < 0) return null;
  const title = `Looking at ${arriving[done].file.name}${arriving.length > 1 ? ` (${done + 1} of ${arriving.length})` : ""}`;
  return { id: "upload", title, progress: arriving[done].progress, stop: cancelUploads };
}

function orderTask(order) {
  const { wanted, done, total } = order;
  const progress = wanted.isZip ? { task: `${done} of ${total} are ready`, done, total } : order.progress;
  const what = wanted.isZip ? "all files" : fileWith(wanted.items[0].key)?.name;
  return { id: idOf(order), title: `Preparing the download: ${what}`, progress, stop: () => cancelDownload(order) };
}

const jobTask = (job) => ({
  id: idOf(job),
  title: `${STEP_NAMES[job.name]}: ${fileWith(job.key)?.name}`,
  progress: job.progress,
  stop: () => cancel(job),
});

const questionTask = (question) => ({
  id: idOf(question),
  title: `Asking ${question.model.name}: ${question.name}`,
  progress: question.progress,
  stop: () => question.controller.abort(),
});

const taskRow = ({ stop }) =>
  html("li", {}, html("div", {}, html("strong", {}), html("small", { class: "muted" }), html("progress", {})), button("Cancel", stop));

function refreshTask(item, { title, progress }) {
  const [heading, step, bar] = item.firstChild.children;
  redraw(heading, title, () => [title]);
  redraw(step, progress?.task, (task) => [task && sentence(task).slice(0, -1)]);
  bar.setAttribute("aria-label", title);
  if (progress?.total) bar.value = progress.done / progress.total;
  else bar.removeAttribute("value");
}

function noticeRow({ mood, subject, message, undo }) {
  function takeBack() {
    dismiss(subject);
    undo();
  }
  const words = html("span", {}, html("strong", {}, `${subject}: `), message);
  return html("li", { class: mood }, words, undo && button("Undo", takeBack), button("Dismiss", () => dismiss(subject), "quiet"));
}
