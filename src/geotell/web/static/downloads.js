// An order holds the settings that were shown when it was made. Later changes never reach it.

import { address, follow, saveFile, sendJson } from "./api.js";
import { planOf } from "./plan.js";
import { dismiss, notify, openFiles, reportingTo, state, update } from "./store.js";
import { backdropArrived } from "./uploads.js";

const SUBJECT = "Download";

const itemOf = (file) => ({ key: file.key, isVideo: Boolean(file.seconds), settings: planOf(file).settings });

export const download = (file) => place({ items: [itemOf(file)], isZip: false });

// Files that are still arriving join it, with the settings that they arrive with.
export const downloadAll = () => place({ items: openFiles().map(itemOf), isZip: true }, state.arriving.filter(({ isDone }) => !isDone));

export function resumeDownloads() {
  for (const wanted of history.state ?? []) place(wanted);
}

export const cancelDownload = (order) => end(order);

// Orders take turns, since the server holds one copy of a file for each lane. Photos have their
// own, so as not to wait for a video.
const lanes = { photos: Promise.resolve(), videos: Promise.resolve() };

function place(wanted, arrivals = []) {
  const id = JSON.stringify(wanted);
  if (state.orders.some((order) => order.id === id)) return;
  const order = { id, wanted, done: 0, total: wanted.items.length + arrivals.length, controller: new AbortController() };
  const lane = wanted.items.some(({ isVideo }) => isVideo) ? "videos" : "photos";
  dismiss(SUBJECT);
  setOrders([...state.orders, order]);
  lanes[lane] = lanes[lane]
    .then(() => fulfil(order, arrivals, lane))
    .catch(({ message }) => order.controller.signal.aborted || notify(SUBJECT, `Nothing was downloaded. ${message}`))
    .finally(() => end(order));
}

async function fulfil(order, arrivals, purpose) {
  const { items, isZip } = order.wanted;
  const [keys, remarks] = [[], []];
  for (const next of [...items, ...arrivals.map(({ added }) => added.then((file) => file && itemOf(file)))]) {
    const item = await next;
    try {
      if (item) keys.push(await copyKeyOf(item, order, purpose));
    } catch ({ message }) {
      order.controller.signal.throwIfAborted();
      const name = state.files.find(({ key }) => key === item.key)?.name ?? "A file";
      remarks.push(`${name} was left out: ${message.replace(/\.?$/, ".")}`);
    }
    order.done += 1;
  }
  order.controller.signal.throwIfAborted();
  if (keys.length === 0) throw new Error(remarks.join("\n"));
  // A browser says nothing when a download fails, so the server is asked first.
  const { names, downloaded } = await sendJson("/downloads", keys);
  if (isZip) saveFile(address("/copies", { keys }), "photos.zip");
  else saveFile(address(`/copies/${keys[0]}`), names[0]);
  update({ downloaded });
  const count = `The zip file holds ${keys.length} ${keys.length === 1 ? "copy" : "copies"}.`;
  if (isZip) notify(SUBJECT, [count, ...remarks].join("\n"), remarks.length ? "bad" : "note");
}

async function copyKeyOf({ key, settings }, order, purpose) {
  await backdropArrived(settings);
  return (await follow(address(`/files/${key}/copy`, { purpose }), settings, reportingTo(order))).key;
}

function end(order) {
  order.controller.abort();
  setOrders(state.orders.filter((other) => other !== order));
}

// Leaving the page fails the requests under way, and that must not end their orders.
let isLeaving = false;
addEventListener("pagehide", () => (isLeaving = true));
addEventListener("pageshow", () => (isLeaving = false));

// The tab's history carries them over a reload. An order names a file only by its random key.
function setOrders(orders) {
  if (!isLeaving) history.replaceState(orders.map(({ wanted }) => wanted), "");
  update({ orders });
}
