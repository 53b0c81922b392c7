// A small map round one position, from outlines that ship with geotell.

import { getJson } from "./api.js";
import { svg } from "./dom.js";

const [DEGREES_ACROSS, DEGREES_DOWN] = [48, 34];
let world;

export async function drawMap(surface, { lat, lon }) {
  const { features } = await (world ??= getJson("/world"));
  const squeeze = Math.max(0.3, Math.cos((lat * Math.PI) / 180));

  function outline(ring) {
    // Each longitude is taken the short way from the last, so rings cross 180° unbroken.
    let east = 0;
    const spots = ring.map(([x, y]) => {
      east = x - lon - 360 * Math.round((x - lon - east) / 360);
      return [east * squeeze, lat - y];
    });
    return `M${spots.join("L")}Z`;
  }

  const countries = features.map(({ geometry: { type, coordinates } }) => {
    const rings = type === "Polygon" ? coordinates : coordinates.flat();
    return svg("path", { class: "land", d: rings.map(outline).join("") });
  });
  const view = [-DEGREES_ACROSS / 2, -DEGREES_DOWN / 2, DEGREES_ACROSS, DEGREES_DOWN];
  surface.setAttribute("viewBox", view.join(" "));
  surface.replaceChildren(
    ...countries,
    svg("circle", { class: "halo", r: 2.6 }),
    svg("circle", { class: "pin", r: 1 }),
  );
}
