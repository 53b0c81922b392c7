// Says what a file gives away, worst first and in plain words.

import { update } from "../store.js";
import { $, counted, html, redraw, sentence, show } from "./dom.js";
import { drawMap } from "./map.js";

// A kind with a third entry is explained by it, and its findings are left to the technical list.
const KINDS = {
  coordinates: ["high", "Its exact position"],
  place_name: ["high", "The name of a place"],
  scene: ["medium", "Its scene", "Buildings and landscape can tell a person or an AI model the place."],
  embedded_video: ["medium", "A video hidden in the file", "It shows the moments round the photo, unmasked, and may have sound."],
  embedded_image: ["medium", "Another picture hidden in the file", "It may show what was cropped out or painted over."],
  code: ["medium", "A QR code or bar code"],
  text: ["medium", "Text in the picture"],
  sound: ["medium", "Its sound", "Voices and announcements can tell the place. geotell does not listen to them."],
  time_zone: ["medium", "Its time zone", "The camera’s clock narrows down the part of the world."],
  maker_note: ["low", "The camera maker’s private notes", "Only the maker’s tools can read them. They may hold a position."],
  trailing_data: ["low", "Extra data after the picture", "Photo apps do not show it, but it goes wherever the file goes."],
  unknown_data: ["low", "Data that geotell cannot read", "It could hold anything, so the copy leaves it out."],
  caption: ["low", "A caption or comment"],
  metadata: ["low", "Other details", "Such as the camera, the date or the editing program."],
};
const MOST_QUOTES = 12;
// Every picture has it, though `audit` lists it only when a model has placed it.
const SCENE = { kind: "scene" };

const kindOf = (finding) => (finding.minor ? "metadata" : finding.kind);
const wordsFor = (finding) => KINDS[kindOf(finding)] ?? ["medium", finding.label];

function withScene(findings) {
  const worse = findings.filter((finding) => wordsFor(finding)[0] === "high");
  return [...worse, SCENE, ...findings.filter((finding) => !worse.includes(finding))];
}

// The severity and heading of the worst finding.
export const headline = ({ findings }) => wordsFor(withScene(findings)[0]);

export function drawFindings({ key, findings, position }) {
  redraw($("findings"), key, () => [...Map.groupBy(withScene(findings), kindOf).values()].map(group));
  const stored = findings.filter(({ box }) => !box);
  show($("technical"), stored.length);
  redraw($("technical-list"), key, () => stored.map(({ where, detail }) => html("li", {}, html("strong", {}, `${where}: `), detail)));
  show($("map-figure"), position);
  if (position) drawMap($("map"), [{ ...position, look: "truth" }]);
}

function group(findings) {
  const [severity, heading, meaning] = wordsFor(findings[0]);
  const stored = findings.filter(({ box }) => !box).map(({ detail, where }) => (where === "file name" ? `${detail}, in the file’s name` : detail));
  return html(
    "div",
    { class: `finding ${severity}` },
    html("h3", {}, heading),
    ...(meaning ? [meaning] : [...new Set(stored)]).map((words) => html("p", {}, meaning ?? sentence(words).slice(0, -1))),
    inPicture(findings.filter(({ box }) => box)),
  );
}

function inPicture(findings) {
  if (!findings.length) return null;
  const quoted = findings.filter(({ text }) => text).slice(0, MOST_QUOTES);
  const chips = quoted.map(({ detail, box, seconds, where }) => {
    if (seconds) return html("span", { class: "chip" }, `${detail} ${where.replace("picture ", "")}`);
    const [on, off] = [() => update({ spotlight: box }), () => update({ spotlight: null })];
    const pointing = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off };
    return html("span", { class: "chip", tabindex: 0, ...pointing }, detail);
  });
  const rest = findings.length - quoted.length;
  const more = `${quoted.length ? "and " : ""}${counted(rest, quoted.length ? "other spot" : "spot")}`;
  const remark = rest && html("small", { class: "muted" }, `${more} that may be readable`);
  return html("p", { class: "chips" }, ...chips, remark);
}
