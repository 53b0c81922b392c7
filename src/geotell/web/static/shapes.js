// Polygons and boxes, in the photo's pixels. A box is left, top, right and bottom.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const cornersOf = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

export function boxOf(points) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

export function fitted(mask, [left, top, right, bottom]) {
  const [x0, y0, x1, y1] = boxOf(mask.polygon);
  const polygon = mask.polygon.map(([x, y]) => [
    left + ((x - x0) / (x1 - x0)) * Math.max(1, right - left),
    top + ((y - y0) / (y1 - y0)) * Math.max(1, bottom - top),
  ]);
  return { ...mask, polygon };
}

// The mask's middle stays on the photo, so that it cannot be lost past an edge.
export function moved(mask, [dx, dy], [width, height]) {
  const [left, top, right, bottom] = boxOf(mask.polygon);
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const [across, down] = [clamp(dx, -x, width - x), clamp(dy, -y, height - y)];
  return fitted(mask, [left + across, top + down, right + across, bottom + down]);
}

// Corners count clockwise from the top left.
export function withCornerMoved(mask, corner, [dx, dy]) {
  const corners = cornersOf(boxOf(mask.polygon));
  const [x, y] = corners[corner];
  return fitted(mask, boxOf([corners[(corner + 2) % 4], [x + dx, y + dy]]));
}

export function distanceTo({ polygon }, [x, y]) {
  const [left, top, right, bottom] = boxOf(polygon);
  return Math.hypot(x - clamp(x, left, right), y - clamp(y, top, bottom));
}
