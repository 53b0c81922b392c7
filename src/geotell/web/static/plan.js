// Derives from a file's choices what is to be shown, and the steps that lead to its copy.
//
// A step's version is all that its result depends on. A result counts only while the step has the
// version that it was made for, so a late reply can never pass for the file as it is now.

const cache = new WeakMap();

export function planOf(file) {
  if (!cache.has(file)) cache.set(file, derive(file));
  return cache.get(file);
}

function derive(file) {
  const { key, choices, seconds: isVideo } = file;
  const edits = choices.edits.slice(choices.edits.findLastIndex(({ reset }) => reset) + 1);
  const changed = new Map(edits.flatMap(({ mask }) => (mask ? [[mask.id, mask]] : [])));
  const settings = settingsOf(file, edits, [...changed.values()]);
  const steps = {};

  // Adds a request to the plan, and gives its result if that is in.
  function step(name, queue, path, body) {
    const version = JSON.stringify(body);
    const ifCurrent = (outcome) => (outcome?.version === version ? outcome : undefined);
    const [result, failure] = [ifCurrent(file.results[name]), ifCurrent(file.failures[name])];
    steps[name] = { name, queue, path, body, version, failure, isSettled: Boolean(result ?? failure) };
    return result?.value;
  }

  const place = choices.at.trim() ? step("place", "place", "/place", choices.at) : undefined;
  const draft = isVideo ? undefined : step("draft", "draft", `/files/${key}/draft`, settings);
  const copy = isVideo || draft?.picture ? step("copy", isVideo ? "video" : "copy", `/files/${key}/copy`, settings) : undefined;

  // The last draft stays on the screen while the next is made, unless it is of another level.
  const last = file.results.draft?.body.level === settings.level ? file.results.draft : undefined;
  const found = (last?.value.masks ?? []).map((mask) => ({ ...mask, id: `${mask.polygon}`, found: mask.polygon }));
  const masks = [...found.filter(({ id }) => !changed.has(id)), ...changed.values()].filter(({ polygon }) => polygon);
  const failed = [steps.draft, steps.copy].find((one) => one?.failure);
  return {
    settings,
    steps,
    place,
    copy,
    masks,
    failed,
    draft: last?.value,
    shown: copy ?? (last?.value.picture && !failed ? last.value : undefined),
    hasNoSubject: Boolean(draft && !draft.picture),
    isEdited: edits.length > 0,
    isUpdating: !(copy ?? draft ?? failed),
    waitingGestures: settings.gestures.slice(last?.body.gestures.length ?? 0),
    // A model's guesses are for one copy and one true position.
    questionVersion: JSON.stringify([settings, choices.at.trim()]),
  };
}

// In the shape and order of the server's `Settings`. What has no effect at the level makes no new copy.
function settingsOf({ choices, seconds: isVideo }, edits, masks) {
  const { level, style, backdrop, colour, picture, crop, sound } = choices.settings;
  const isSubject = level === "subject";
  const behind = isSubject ? backdrop : "soft";
  return {
    level,
    style,
    backdrop: { colour, picture: "soft" }[behind] ?? behind,
    picture: behind === "picture" ? picture.key : null,
    crop: crop || !isSubject,
    sound: Boolean(isVideo) && (sound ?? !isSubject),
    gestures: isSubject ? edits.flatMap(({ gesture }) => gesture ?? []) : [],
    dropped: masks.map(({ found }) => found).filter(Boolean),
    added: masks.map(({ polygon }) => polygon).filter(Boolean),
  };
}
