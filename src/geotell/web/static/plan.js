// Derives from a photo and the settings what is to be shown, and the steps that lead to its copy.
//
// A step's version is all that its result depends on. A result counts only while the step has the
// version that it was made for, so a late reply can never pass for the photo as it is now.

import { boxOf, overlap } from "./shapes.js";
import { state } from "./store.js";

const NO_SUBJECT = "Nothing is kept yet. Click on the person, pet or thing to keep, or choose another level.";
const NOT_FOR_VIDEOS = "This level is for photos. For this video, choose “Hidden data and writing”.";

const cache = new WeakMap();

export function planOf(photo) {
  if (cache.get(photo)?.settings !== state.settings) cache.set(photo, derive(photo, state.settings));
  return cache.get(photo);
}

function derive(photo, settings) {
  const plan = { settings, level: photo.ownLevel ?? settings.level, steps: {} };

  // Adds a request to the plan, and gives its result if that is in.
  function step(name, queue, path, body, inputs = body) {
    const version = JSON.stringify(inputs);
    const ifCurrent = (outcome) => (outcome?.version === version ? outcome : undefined);
    const [result, failure] = [ifCurrent(photo.results[name]), ifCurrent(photo.failures[name])];
    plan.steps[name] = { name, queue, path, body, version, failure, isSettled: Boolean(result ?? failure) };
    return result?.value;
  }

  // Null where there is none, and undefined until what was typed has been read.
  plan.truth = photo.at.trim() ? step("position", "quick", "/position", { at: photo.at }) : photo.position;
  const { masks, things, refusal, extras } = (photo.seconds ? videoLevel : LEVELS[plan.level])(photo, plan, step);
  if (extras) {
    const body = { masks: outlines(masks), style: settings.style, ...extras };
    plan.copy = step("copy", photo.seconds ? "video" : "copy", `/photos/${photo.key}/copy`, body);
  }
  const answers = plan.copy && plan.truth !== undefined && !photo.seconds ? modelSteps(photo, plan, step) : {};

  // A model is asked for guesses only at the user's word, and no download waits for it.
  const needed = Object.values(plan.steps).filter(({ name }) => name !== "guesses");
  const failed = refusal ? { failure: { message: refusal } } : needed.findLast(({ failure }) => failure);
  return { ...plan, ...answers, masks, things, failed, isSettled: needed.every(({ isSettled }) => isSettled) };
}

// Each gives the masks, and once a copy can be made, what else that request needs.
const LEVELS = {
  metadata: (photo) => ({ masks: masksOf(photo).map((mask) => ({ ...mask, applies: mask.kind === "user" })), extras: {} }),

  text: (photo) => ({ masks: masksOf(photo), extras: {} }),

  scene(photo, { truth, settings }, step) {
    const body = { masks: outlines(masksOf(photo)), at: photo.at, style: settings.style, check: false };
    // An edit does not start the search again, which would take away the masks being edited.
    const inputs = [pointOf(truth), settings.style];
    const scene = truth === undefined ? undefined : step("scene", "local", `/photos/${photo.key}/scene`, body, inputs);
    return { masks: masksOf(photo, scene?.masks), extras: scene && {} };
  },

  subject(photo, { settings }, step) {
    const { points, dropped } = photo.edits;
    const found = step("things", "local", `/photos/${photo.key}/things`, { points });
    if (!found) return { masks: masksOf(photo) };
    const things = found.things
      .map((thing, place) => ({ ...thing, id: String(thing.point ?? place) }))
      .map((thing) => ({ ...thing, isKept: !dropped.includes(thing.id) }));
    const subject = things.flatMap(({ isKept, outlines }) => (isKept ? outlines : []));
    const boxes = subject.map(({ polygon }) => boxOf(polygon));
    // Writing elsewhere goes with the background.
    const masks = masksOf(photo).filter(({ kind, polygon }) => kind === "user" || boxes.some((box) => overlap(box, boxOf(polygon))));
    const backdrop = { colour: { colour: settings.colour }, picture: { picture: settings.picture?.key } }[settings.backdrop];
    return { masks, things, ...(subject.length ? { extras: { subject, ...backdrop } } : { refusal: NO_SUBJECT }) };
  },
};

// A video's writing is found as its copy is made, so its masks here are the user's own.
function videoLevel(photo, { level, settings: { mute } }) {
  const masks = masksOf(photo);
  return ["metadata", "text"].includes(level) ? { masks, extras: { writing: level === "text", mute } } : { masks, refusal: NOT_FOR_VIDEOS };
}

function modelSteps({ at, asked }, { level, truth, copy, steps }, step) {
  const ask = (name, queue, body) => step(name, queue, `/copies/${copy.key}/${name}`, body, [steps.copy.version, pointOf(truth)]);
  return {
    verdict: level === "scene" ? ask("verdict", "local", { at }) : undefined,
    guesses: ask("guesses", asked?.destination ? "hosted" : "local", { at, model: asked?.name, agreed_to: asked?.destination }),
  };
}

// Those that were found, as the user has changed them. A mask that was found is known by its shape.
function masksOf(photo, sceneMasks) {
  const found = [...photo.masks, ...(sceneMasks ?? [])].map((mask) => [`${mask.kind} ${mask.polygon}`, mask]);
  return Object.entries({ ...Object.fromEntries(found), ...photo.edits.masks })
    .filter(([, mask]) => mask && (sceneMasks || mask.kind !== "scene"))
    .map(([id, mask]) => ({ ...mask, id, applies: true }));
}

const outlines = (masks) => masks.filter(({ applies }) => applies).map(({ kind, polygon }) => ({ kind, polygon }));

const pointOf = (truth) => truth && [truth.lat, truth.lon];
