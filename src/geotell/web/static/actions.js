// What the user can do to the store.

import { address, request } from "./api.js";
import { planOf } from "./plan.js";
import { currentPhoto, notify, state, update, updatePhoto } from "./store.js";

const updateCurrent = (change) => updatePhoto(state.currentKey, change);

export const choosePhoto = (key) => update({ currentKey: key ?? null, selectedId: null, spotlight: null });

export const changeSettings = (changes) => update({ settings: { ...state.settings, ...changes } });

export function setLevel(level) {
  if (currentPhoto().ownLevel) setOwnLevel(level);
  else changeSettings({ level });
  // To choose a level again is to ask again for what was cancelled at it.
  updateCurrent(() => ({ failures: {} }));
}

// With null, the photo goes back to the level of the others.
export const setOwnLevel = (ownLevel) => updateCurrent(() => ({ ownLevel }));

export const setPosition = (at) => updateCurrent(() => ({ at }));

function edit(change) {
  updateCurrent(({ edits, past }) => ({ edits: { ...edits, ...change(edits) }, past: [...past, edits], future: [] }));
}

export function putMask({ id, kind, polygon, text }) {
  edit(({ masks }) => ({ masks: { ...masks, [id]: { kind, polygon, text } } }));
  update({ selectedId: id });
}

export const selectedMask = () =>
  planOf(currentPhoto()).masks.find(({ id, applies }) => applies && id === state.selectedId);

export function deleteSelectedMask() {
  const { id } = selectedMask();
  edit(({ masks }) => ({ masks: { ...masks, [id]: null } }));
  update({ selectedId: null });
}

export const pointAt = (point) => edit(({ points }) => ({ points: [...points.filter((other) => `${other}` !== `${point}`), point] }));

export function toggleThing({ id, point }) {
  if (point) edit(({ points }) => ({ points: points.filter((other) => `${other}` !== id) }));
  else edit(({ dropped }) => ({ dropped: dropped.includes(id) ? dropped.filter((other) => other !== id) : [...dropped, id] }));
}

export const undo = () =>
  updateCurrent(({ edits, past, future }) =>
    past.length ? { edits: past.at(-1), past: past.slice(0, -1), future: [...future, edits] } : {},
  );

export const redo = () =>
  updateCurrent(({ edits, past, future }) =>
    future.length ? { edits: future.at(-1), past: [...past, edits], future: future.slice(0, -1) } : {},
  );

// The copy is asked for again too, since another tab may have replaced it.
const afresh = ({ results }, ...more) => ({
  failures: {},
  results: Object.fromEntries(Object.entries(results).filter(([name]) => !["copy", ...more].includes(name))),
});

export const tryAgain = (key) => updatePhoto(key, (photo) => afresh(photo));

export const askModel = (key, model) => updatePhoto(key, (photo) => ({ ...afresh(photo, "guesses"), asked: model }));

export function reportLostCopy() {
  const { version } = planOf(currentPhoto()).steps.copy;
  const message = "The copy cannot be shown. Another tab may have replaced it, or geotell has stopped.";
  updateCurrent((photo) => ({ ...afresh(photo), failures: { copy: { version, message } } }));
}

export function closePhoto() {
  forgetClosed();
  const photo = currentPhoto();
  const [place, photos] = [state.photos.indexOf(photo), state.photos.filter((other) => other !== photo)];
  const download = state.download && { ...state.download, closed: [...state.download.closed, photo] };
  update({ photos, download, closed: { photo: { ...photo, asked: null }, place } });
  choosePhoto((photos[place] ?? photos.at(-1))?.key);
}

export function reopenClosed() {
  const { photo, place } = state.closed;
  update({ photos: state.photos.toSpliced(place, 0, photo), closed: null });
  choosePhoto(photo.key);
}

export async function forgetClosed() {
  if (!state.closed) return;
  const { key, name } = state.closed.photo;
  update({ closed: null });
  const forgetting = request(address(`/photos/${key}`), { method: "DELETE", keepalive: true });
  await forgetting.catch((error) => notify(name, error.message));
}
