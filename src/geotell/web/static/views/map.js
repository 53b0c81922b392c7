// A small map that fits a few labelled marks, from outlines that ship with geotell.

import { getJson } from "../api.js";
import { redraw, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [320, 220];
const LEAST_DEGREES_DOWN = 24;
const SHARE_FOR_MARKS = 0.6;
const LINE_HEIGHT = 17;
const LABEL_GAP = 15;

const { features } = await getJson("/world");
const rings = features.flatMap(({ geometry: { type, coordinates } }) => (type === "Polygon" ? coordinates : coordinates.flat()));

// The same longitude, give or take whole turns, that is nearest to `other`.
const near = (lon, other) => lon - 360 * Math.round((lon - other) / 360);

// A mark has `lat`, `lon`, a `look` for its class, and perhaps a `label`.
export function drawMap(surface, marks) {
  surface.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  redraw(surface, marks, () => {
    const { middle, project } = projectionFor(marks);
    const placed = marks.map((mark) => ({ ...mark, at: project([near(mark.lon, middle), mark.lat]) }));
    return [...rings.flatMap((ring) => land(ring, middle, project)), ...labels(placed), ...placed.map(symbol)];
  });
}

function projectionFor(marks) {
  const extent = (values) => [(Math.min(...values) + Math.max(...values)) / 2, Math.max(...values) - Math.min(...values)];
  // Cut the globe where the marks lie closest together.
  const cuts = marks.map(({ lon: west }) => extent(marks.map(({ lon }) => near(lon, west + 179.999))));
  const [middle, across] = cuts.sort((a, b) => a[1] - b[1])[0];
  const [level, down] = extent(marks.map(({ lat }) => lat));
  const squeeze = Math.max(0.3, Math.cos((level * Math.PI) / 180));
  const scale = Math.min(HEIGHT / LEAST_DEGREES_DOWN, SHARE_FOR_MARKS * Math.min(HEIGHT / down, WIDTH / (across * squeeze)));
  return { middle, project: ([lon, lat]) => [WIDTH / 2 + (lon - middle) * squeeze * scale, HEIGHT / 2 + (level - lat) * scale] };
}

function land(ring, middle, project) {
  // Each longitude is taken the short way from the last, so rings cross 180° unbroken.
  let last = middle;
  const unbroken = ring.map(([lon, lat]) => [(last = near(lon, last)), lat]);
  return [-360, 0, 360]
    .map((turn) => unbroken.map(([lon, lat]) => project([lon + turn, lat])))
    .filter((spots) => spots.some(([x]) => x > 0) && spots.some(([x]) => x < WIDTH))
    .map((spots) => svg("path", { class: "land", d: `M${spots.join("L")}Z` }));
}

// They differ in shape and size, so that marks on one spot all show.
function symbol({ look, at: [x, y] }) {
  const shapes = {
    truth: () => svg("circle", { class: "pin", cx: x, cy: y, r: 4.5 }),
    before: () => svg("circle", { class: "guess before", cx: x, cy: y, r: 7 }),
    after: () => svg("path", { class: "guess after", d: `M${x},${y - 12}l12,12l-12,12l-12,-12Z` }),
  };
  return shapes[look]();
}

// Each has a line to itself, on the side of its mark that has more room.
function labels(placed) {
  let lowest = -Infinity;
  return placed
    .filter(({ label }) => label)
    .sort((a, b) => a.at[1] - b.at[1])
    .map(({ label, look, at: [x, y] }) => {
      lowest = Math.max(y, lowest + LINE_HEIGHT);
      const [side, anchor] = x > WIDTH / 2 + 1 ? [-1, "end"] : [1, "start"];
      return svg("text", { class: `label ${look}`, x: x + side * LABEL_GAP, y: lowest, "text-anchor": anchor }, label);
    });
}
