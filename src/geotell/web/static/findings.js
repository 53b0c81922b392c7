// Says what a photo gives away, worst first.

import { $, counted, html } from "./dom.js";
import { drawMap } from "./map.js";

const HEADINGS = {
  coordinates: ["high", "Its exact position"],
  place_name: ["high", "The name of a place"],
  embedded_video: ["medium", "A video hidden in the file"],
  embedded_image: ["medium", "Another picture hidden in the file"],
  code: ["medium", "A QR code or bar code"],
  text: ["medium", "Writing in the picture"],
  time_zone: ["medium", "Its time zone"],
  maker_note: ["low", "The camera maker’s private notes"],
  trailing_data: ["low", "Data after the end of the picture"],
  unknown_data: ["low", "Data that geotell cannot read"],
  caption: ["low", "A caption or comment"],
  metadata: ["low", "Other details"],
};
const MOST_QUOTES = 12;

const kindOf = (finding) => (finding.minor ? "metadata" : finding.kind);
const headingOf = (finding) => HEADINGS[kindOf(finding)] ?? ["medium", finding.label];

// The severity and heading of the worst finding.
export function headline({ findings }) {
  return findings.length ? headingOf(findings[0]) : ["low", "Nothing found"];
}

export function showFindings(photo, spotlight) {
  const groups = [...new Set(photo.findings.map(kindOf))].map((kind) => {
    const findings = photo.findings.filter((finding) => kindOf(finding) === kind);
    const [severity, heading] = headingOf(findings[0]);
    return html(
      "div",
      { class: `finding ${severity}` },
      html("h3", {}, heading),
      ...findings.filter((finding) => !finding.box).map(inFile),
      inPicture(findings.filter((finding) => finding.box), spotlight),
    );
  });
  const nothing = "Nothing in the file, and no writing in the picture. The scene may still tell the place.";
  $("findings").replaceChildren(...(groups.length ? groups : [html("p", {}, nothing)]));
  // Coordinates in a comment are mapped too, though no guess is measured from them.
  const position = photo.position ?? photo.findings.find((finding) => "lat" in finding && !finding.box);
  $("map-figure").hidden = !position;
  if (position) drawMap($("map"), position);
}

const inFile = ({ detail, where }) =>
  html("p", {}, detail, " ", html("small", { class: "muted" }, `(${where})`));

function inPicture(findings, spotlight) {
  if (!findings.length) return null;
  const quoted = findings.filter((finding) => finding.text).slice(0, MOST_QUOTES);
  const chips = quoted.map(({ detail, box }) => {
    const [on, off] = [() => spotlight(box), () => spotlight(null)];
    const pointing = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off };
    return html("span", { class: "chip", tabindex: 0, ...pointing }, detail);
  });
  const rest = findings.length - quoted.length;
  const more = `${quoted.length ? "and " : ""}${counted(rest, quoted.length ? "other spot" : "spot")}`;
  const remark = rest && html("small", { class: "muted" }, `${more} that may be readable`);
  return html("p", { class: "chips" }, ...chips, remark);
}
