// The keys that the tools share.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TURNS = { n: 1, p: -1, PageDown: 1, PageUp: -1 };
const STEPS_ACROSS = 200;

// How far an arrow moves something, in the pixels of a picture of this size.
export const wayOf = ({ key }, size) => ARROWS[key]?.map((direction) => (direction * Math.max(...size)) / STEPS_ACROSS);

// The place in a list that a key turns to from `place`, which is -1 before any is chosen.
export function turnOf({ key }, place, length) {
  if (!(key in TURNS) || length === 0) return undefined;
  return (Math.max(place + TURNS[key], -1) + length) % length;
}
