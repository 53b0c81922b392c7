// Builds elements from nodes and strings, so that words from a photo can never become markup.

export const $ = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, []);

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (words) => words[0].toUpperCase() + words.slice(1).replace(/\.?$/, ".");

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}
