// All that the page knows. Only `update` changes it, and everything on screen is drawn from it.

export const state = {
  server: null,
  settings: { level: "text", style: "blend", backdrop: "studio", colour: "#dde6ee", picture: null, mute: false },
  // A photo is replaced and never changed, so that what is derived from it can be cached.
  photos: [],
  currentKey: null,
  // The photo closed last, with its place, for as long as that can be undone.
  closed: null,
  // Files that are waiting to be looked at.
  arriving: [],
  // The download that is being prepared, and by each photo's key the last one that was made.
  download: null,
  downloaded: {},
  jobs: [],
  notices: [],
  view: "copy",
  selectedId: null,
  spotlight: null,
  // The address of a video that this browser has failed to play.
  unplayable: null,
};

const listeners = [];
let isStale = false;
let isTelling = false;

export const subscribe = (...more) => listeners.push(...more);

// A listener may update in turn. All are then called again, once the round has ended.
export function update(changes) {
  Object.assign(state, changes);
  isStale = true;
  if (isTelling) return;
  isTelling = true;
  try {
    while (isStale) {
      isStale = false;
      for (const listener of listeners) listener();
    }
  } finally {
    isTelling = false;
  }
}

export const photoWith = (key) => state.photos.find((photo) => photo.key === key);

export const currentPhoto = () => photoWith(state.currentKey);

// `change` is given the photo as it is now. Nothing happens to one that has been closed.
export function updatePhoto(key, change, otherChanges = {}) {
  const photos = state.photos.map((photo) => (photo.key === key ? { ...photo, ...change(photo) } : photo));
  update({ photos, ...otherChanges });
}

export const newPhoto = ({ saved, ...described }) => ({
  ...described,
  // By id, the masks that the user drew or changed, a deleted one being null. Then the points
  // at which there is a thing to keep, and the subjects that are not to be kept.
  edits: { masks: {}, points: [], dropped: [] },
  past: [],
  future: [],
  at: "",
  ownLevel: null,
  // The model that the user has agreed to ask, once.
  asked: null,
  // By step, each with the version that it is for.
  results: {},
  failures: {},
  ...saved,
});

// It takes the place of an earlier notice with the same subject.
export function notify(subject, message, mood = "bad") {
  const others = state.notices.filter((notice) => notice.subject !== subject);
  update({ notices: [...others, { subject, message, mood }] });
}

export const dismiss = (subject) =>
  update({ notices: state.notices.filter((notice) => notice.subject !== subject) });
