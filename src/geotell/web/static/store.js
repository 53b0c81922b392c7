// All that the page knows. Only `update` changes it, and everything on screen is drawn from it.

export const state = {
  server: null,
  // Closed files are here too. A file is replaced and never changed, so its plan can be cached.
  files: [],
  currentKey: null,
  // Files that are waiting to be looked at.
  arriving: [],
  // The downloads that are being prepared, and a row for each copy that was downloaded.
  orders: [],
  downloaded: [],
  // The steps towards a copy that are under way, and the questions that are with a model.
  jobs: [],
  questions: [],
  notices: [],
  view: "copy",
  // Null is the level's usual tool.
  tool: null,
  zoom: 1,
  // The mask that is selected, where the keyboard points, and a box to highlight.
  selectedId: null,
  aim: null,
  spotlight: null,
  // The address of a video that this browser has failed to play.
  unplayable: null,
};

// What the user has chosen for one file. Nothing in it is shared with another.
export const UNTOUCHED = {
  // A `sound` of null is the level's own choice.
  settings: { level: "subject", style: "blend", backdrop: "soft", colour: "#dde6ee", picture: null, crop: true, sound: null },
  // Each has an `id`, and is a `gesture`, a `mask` as it now is, or a `reset`.
  edits: [],
  undone: [],
  at: "",
  isClosed: false,
};

export const newFile = ({ saved, ...described }) => ({
  ...described,
  revision: saved.revision,
  choices: { ...UNTOUCHED, ...saved.state },
  // By step, each with the version that it is for.
  results: {},
  failures: {},
});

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

export const openFiles = () => state.files.filter(({ choices }) => !choices.isClosed);

export const fileWith = (key) => state.files.find((file) => file.key === key);

export const currentFile = () => openFiles().find(({ key }) => key === state.currentKey);

// `change` is given the file as it is now. Nothing happens to one that has been forgotten.
export function updateFile(key, change, otherChanges = {}) {
  const files = state.files.map((file) => (file.key === key ? { ...file, ...change(file) } : file));
  update({ files, ...otherChanges });
}

// Gives the options with which `follow` reports to a task, and is cancelled through it.
export const reportingTo = (task) => ({
  signal: task.controller.signal,
  onProgress(progress) {
    task.progress = progress;
    update({});
  },
});

// The newest comes first, in place of an earlier notice with the same subject.
export function notify(subject, message, mood = "bad", undo = null) {
  const others = state.notices.filter((notice) => notice.subject !== subject);
  update({ notices: [{ subject, message, mood, undo }, ...others] });
}

export const dismiss = (subject) => update({ notices: state.notices.filter((notice) => notice.subject !== subject) });
