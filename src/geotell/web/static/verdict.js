// Puts the scene level's verdict into the page's words. The server's own speak of flags.

export function verdictInWords({ outcome, guided_by: guide, checked_by: checker, km_after: km, beyond_km: goal, truth_known }) {
  const off = `${Math.round(km).toLocaleString("en-GB")} km from ${truth_known ? "the true place" : "its guess for the original"}`;
  const placer = km !== null && km <= goal ? `${checker} still places the copy, ${off}` : `${guide} still places the copy`;
  const words = {
    reached: `Met: ${checker} placed the original, and puts the copy ${off}. A stronger model may still place it.`,
    still_placed: `Not met: ${placer}. We advise against sharing it. If it is of people, pets or a thing, keep only the subject.`,
    never_placed: `Not shown: ${checker} could not place the original either.`,
    position_unknown: `Not shown: ${checker} may never have placed the original. Type where it was really taken.`,
  };
  return words[outcome] ?? `Not shown: ${checker} gave no guess for the copy.`;
}
