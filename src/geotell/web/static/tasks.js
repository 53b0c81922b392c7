// Progress bars that can be cancelled, and messages that stay until they are dismissed.

import { $, html, sentence } from "./dom.js";

// Runs `work(task)` under a progress bar. Resolves to whether it reached its end.
export async function runTask(title, work) {
  const controller = new AbortController();
  const heading = html("strong", {}, title);
  const step = html("small", { class: "muted" });
  const bar = html("progress", { "aria-label": title });
  const cancel = html("button", { type: "button", onclick: () => controller.abort() }, "Cancel");
  const row = html("li", {}, html("div", {}, heading, step, bar), cancel);
  let counting = false;
  const fill = (done, total) => (total ? (bar.value = done / total) : bar.removeAttribute("value"));
  const task = {
    signal: controller.signal,
    onProgress({ task, done, total }) {
      step.textContent = sentence(task).slice(0, -1);
      if (!counting) fill(done, total);
    },
    count(done, total) {
      counting = total > 1;
      if (!counting) return;
      heading.textContent = `${title} (${done + 1} of ${total})`;
      fill(done, total);
    },
  };
  $("tasks").append(row);
  try {
    await work(task);
    return true;
  } catch (error) {
    if (error.name !== "AbortError") notify(title, error.message);
    return false;
  } finally {
    row.remove();
  }
}

// Does `work` for each item under one bar. An item that fails gets its own message.
export function runForEach(title, items, work) {
  return runTask(title, async (task) => {
    // The list may grow meanwhile.
    for (const [done, item] of items.entries()) {
      task.count(done, items.length);
      try {
        await work(item, task);
      } catch (error) {
        if (!task.signal.aborted) notify(item.name, error.message);
      }
      task.signal.throwIfAborted();
    }
  });
}

export function notify(subject, message) {
  const dismiss = { type: "button", class: "quiet", onclick: () => notice.remove() };
  const words = html("span", {}, html("strong", {}, `${subject}: `), message);
  const notice = html("li", {}, words, html("button", dismiss, "Dismiss"));
  $("notices").append(notice);
  notice.scrollIntoView({ block: "nearest" });
}
