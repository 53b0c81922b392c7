// Builds elements from nodes and strings, so that words from a photo can never become markup.

export const $ = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (words) => words[0].toUpperCase() + words.slice(1).replace(/\.?$/, ".");

export const button = (words, onclick, look = "") => html("button", { type: "button", class: look, onclick }, words);

export const show = (element, isShown) => element.toggleAttribute("hidden", !isShown);

export const canTakeFocus = (element) => element.isConnected && !element.disabled && !element.closest("[hidden]");

// Setting a picture's address again would fetch it again.
export function showPicture(image, url) {
  if (!url) image.removeAttribute("src");
  else if (image.getAttribute("src") !== url) image.src = url;
}

const drawnFrom = new WeakMap();

// Leaves an element alone while `facts` are the same: else it would lose the keyboard's focus, a
// click that is under way, and a screen reader's place.
export function redraw(element, facts, children) {
  const version = JSON.stringify(facts ?? null);
  if (drawnFrom.get(element) === version) return;
  drawnFrom.set(element, version);
  element.replaceChildren(...children(facts).filter(Boolean));
}

// Gives `parent` one child for each item, and keeps the child of an id that it had before.
export function drawEach(parent, items, create, refresh) {
  const before = new Map([...parent.children].map((child) => [child.dataset.id, child]));
  const ids = new Set(items.map(({ id }) => id));
  for (const [id, child] of before) if (!ids.has(id)) child.remove();
  items.forEach((item, place) => {
    const child = before.get(item.id) ?? create(item);
    child.dataset.id = item.id;
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
    refresh(child, item);
  });
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}
