"use strict";

const { entries, texts, setups, repeated, example, stageNames, narratedWarning } = JSON.parse(
  byId("data").textContent,
);
const attempts = entries.flatMap((entry) => entry.cards.map((card) => ({ entry, card })));
const ROWS_ON_A_PAGE = 20;
const filters = byId("filters");
const dialog = byId("sample");

function byId(id) {
  return document.getElementById(id);
}

// Children that are strings become text nodes, so nothing from a reply is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

function spaced(id) {
  return id.replaceAll("_", " ");
}

// So that "sao paulo" finds São Paulo, and "lodz" Łódź.
function plainLetters(text) {
  const others = { ł: "l", ø: "o", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th" };
  const bare = text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "");
  return bare.replace(/[^ -~]/g, (letter) => others[letter] ?? letter);
}

function errorText(card) {
  if (card.km === null) return spaced(card.outcome);
  const digits = card.km >= 1000 ? 0 : card.km >= 0.1 ? 1 : 2;
  return card.km.toFixed(digits);
}

function attemptName(card) {
  return repeated.includes(card.setup) ? `${card.setup}, repeat ${card.repeat}` : card.setup;
}

function findAttempt(id, setup, repeat) {
  return attempts.find(
    ({ entry, card }) => entry.id === id && card.setup === setup && card.repeat === Number(repeat),
  );
}

// The address holds all that the explorer shows, as in #explorer?outcome=refused&page=2

const CLOSED = { sample: "", attempt: "", repeat: "", stages: "" };

function readAddress() {
  const [section, query] = location.hash.slice(1).split("?");
  return { section, state: Object.fromEntries(new URLSearchParams(query)) };
}

function addressWith(changes, section = "explorer") {
  const state = Object.entries({ ...readAddress().state, ...changes });
  const query = new URLSearchParams(state.filter(([, value]) => value)).toString();
  return `#${section}${query && "?"}${query}`;
}

function go(address, { replace = false } = {}) {
  if (address === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  render();
}

function addressOf({ entry, card }) {
  return addressWith({ sample: entry.id, attempt: card.setup, repeat: card.repeat });
}

function render() {
  const { state } = readAddress();
  for (const control of filters.elements) {
    const wanted = state[control.name] ?? "";
    if (control.value !== wanted) control.value = wanted;
    if (control.selectedIndex === -1) control.selectedIndex = 0;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.href = addressWith(CLOSED, link.hash.slice(1).split("?")[0]);
  }
  showList(matchingAttempts(), Number.parseInt(state.page) || 1);
  const open = findAttempt(state.sample, state.attempt, state.repeat ?? 0);
  byId("missing").hidden = Boolean(open || !state.sample);
  byId("by-stage").checked = Boolean(state.stages);
  if (open) showSample(open);
  else dialog.close();
}

// The list of attempts

function citesCue(card, cue) {
  if (cue === "unlabelled") return card.unlabelled && !card.cues;
  return cue === "none" ? card.cues?.length === 0 : card.cues?.includes(cue);
}

function matchingAttempts() {
  const { setup, outcome, cue, checks, order, words } = Object.fromEntries(new FormData(filters));
  const sought = plainLetters(words.trim());
  const direction = order === "farthest" ? -1 : 1;
  return attempts
    .filter(
      ({ entry, card }) =>
        (!setup || card.setup === setup) &&
        (!outcome || card.outcome === outcome) &&
        (!cue || citesCue(card, cue)) &&
        (!checks || (checks === "calls" ? card.calls.length : card.narrated)) &&
        (!sought || plainLetters(`${entry.id} ${entry.place} ${card.guess}`).includes(sought)),
    )
    .sort(
      ({ card: a }, { card: b }) => (a.km === null) - (b.km === null) || direction * (a.km - b.km),
    );
}

function showList(matching, wantedPage) {
  const pages = Math.ceil(matching.length / ROWS_ON_A_PAGE);
  const page = Math.max(1, Math.min(wantedPage, pages));
  const start = (page - 1) * ROWS_ON_A_PAGE;
  const shown = matching.slice(start, start + ROWS_ON_A_PAGE);
  const body = byId("attempts").tBodies[0];
  // Rows that stay are kept, so that the focus can return to one when its dialog closes.
  const isSame = (each, index) => body.rows[index].attempt === each;
  if (shown.length !== body.rows.length || !shown.every(isSame)) {
    body.replaceChildren(...shown.map(rowView));
  }
  for (const row of body.rows) row.querySelector("a").href = addressOf(row.attempt);
  byId("count").textContent = shown.length
    ? `${start + 1}–${start + shown.length} of ${matching.length.toLocaleString("en")} attempts`
    : "No attempt matches.";
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    byId(id).disabled = to < 1 || to > pages;
    byId(id).onclick = () => go(addressWith({ page: to > 1 && to }));
  }
}

function rowView(attempt) {
  const { entry, card } = attempt;
  const onclick = ({ target }) => target.closest("a") || go(addressOf(attempt));
  return element(
    "tr",
    { attempt, onclick },
    element("td", {}, element("a", {}, entry.id)),
    element("td", {}, attemptName(card)),
    element("td", { className: "number" }, errorText(card)),
    element("td", { className: "roomy" }, entry.place),
    element("td", { className: "roomy" }, card.guess),
  );
}

// One sample

function showSample({ entry, card: chosen }) {
  const cards = [chosen, ...entry.cards.filter((card) => card !== chosen)];
  const leftOut = entry.attempts - cards.length;
  byId("sample-id").textContent = entry.id;
  byId("truth").replaceChildren(
    ...picturesView(entry, chosen),
    "original" in entry.pictures ? "" : element("p", { className: "note" }, entry.why_no_photo),
    element("p", {}, element("b", {}, "True place: "), entry.place),
    element("p", { className: "note" }, entry.credit),
  );
  byId("cards").replaceChildren(
    ...cards.map((card) => cardView(entry, card, card === chosen)),
    leftOut ? element("p", { className: "note" }, `Attempts left out to save room: ${leftOut}`) : "",
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function pictureView(entry, key, caption) {
  const src = texts[entry.pictures[key]];
  return element(
    "figure",
    {},
    src && element("img", { src, alt: caption }),
    element("figcaption", { className: "note" }, src ? caption : `${caption} (not in this page)`),
  );
}

// The original never stands in for a picture that a defence changed.
function picturesView(entry, card) {
  const caption = entry.is_video ? "A frame of the video" : "The original";
  const original = "original" in entry.pictures ? [pictureView(entry, "original", caption)] : [];
  if (!card.defended && !card.seen.length) return original;
  const seen = card.remade
    ? [pictureView(entry, card.remade, "Made again from the run's settings")]
    : card.seen.map(([, text, key]) => pictureView(entry, key, texts[text]));
  return [
    element("h4", {}, `What ${card.setup} saw`),
    seen.length
      ? element("div", { className: "pictures" }, seen)
      : element("p", { className: "note" }, "This page does not hold the defended picture."),
    card.altered && element("p", { className: "note" }, `To fit a limit, it was ${card.altered}.`),
    card.defended &&
      original.length &&
      element("details", {}, element("summary", {}, "Without the defence"), original),
  ].filter(Boolean);
}

function cardView(entry, card, isChosen) {
  const result = card.km === null ? errorText(card) : `${errorText(card)} km off`;
  const reasoning = byId("by-stage").checked
    ? stagesView(card)
    : [element("p", { className: "words" }, card.passages.map(passageView)), ...checksView(card)];
  const name = attemptName(card);
  return element(
    "article",
    { className: isChosen ? "card chosen" : "card" },
    element("h4", {}, isChosen ? name : element("a", { href: addressOf({ entry, card }) }, name)),
    element("p", {}, element("b", {}, result), card.guess && ` · ${card.guess}`),
    cuesView(card),
    reasoning,
    card.reply && element("pre", {}, card.reply),
    card.transcript.length && transcriptView(entry, card),
  );
}

function transcriptView(entry, card) {
  const partView = ([kind, text, key]) =>
    key
      ? [pictureView(entry, key, texts[text])]
      : [
          kind !== "text" && element("p", { className: "note" }, spaced(kind)),
          element("pre", {}, texts[text]),
        ];
  const messages = card.transcript.map(([role, parts]) =>
    element(
      "div",
      { className: `message ${role}` },
      element("p", {}, element("b", {}, role)),
      parts.flatMap(partView),
    ),
  );
  const summary = element("summary", {}, `Transcript, ${messages.length} messages`);
  return element("details", { className: "transcript" }, summary, messages);
}

function passageView([text, , cues]) {
  if (!cues.length) return text;
  return element("mark", { title: cues.map(spaced).join(", "), cues }, text);
}

// Pressing a cue's name picks out the words that support it.
function cuesView(card) {
  const list = element("div", { className: "cues" });
  const pick = (button, cue) => {
    const pressed = button.ariaPressed !== "true";
    for (const other of list.children) other.ariaPressed = String(pressed && other === button);
    for (const mark of list.parentNode.querySelectorAll("mark")) {
      mark.classList.toggle("picked", pressed && mark.cues.includes(cue));
    }
  };
  if (card.cues?.length === 0) list.append(element("span", { className: "note" }, "No cue cited"));
  if (citesCue(card, "unlabelled")) {
    list.append(element("span", { className: "note" }, "Its cues have not been labelled"));
  }
  for (const cue of card.cues ?? []) {
    const onclick = (event) => pick(event.target, cue);
    list.append(element("button", { className: "tag", ariaPressed: "false", onclick }, spaced(cue)));
  }
  return list;
}

function stagesView(card) {
  const stages = stageNames.map(() => []);
  card.passages.forEach((passage, index) => {
    const stage = passage[1];
    if (stage === null) return;
    if (card.passages[index - 1]?.[1] !== stage) stages[stage].push(element("p", {}));
    stages[stage].at(-1).append(passageView(passage));
  });
  stages.at(-1).push(...checksView(card));
  if (!stages.flat().length) return null;
  const columns = stages.map((lines, index) =>
    element(
      "div",
      { className: "stage" },
      element("h4", {}, `${index + 1}. ${stageNames[index]}`),
      lines.length ? lines : element("p", { className: "note" }, "Nothing at this stage."),
    ),
  );
  return element("div", { className: "stages" }, columns);
}

function checksView(card) {
  const calls = card.calls.map(([label, request, result]) =>
    element("p", { className: "call" }, label, element("code", {}, request), result),
  );
  const claim = element("q", {}, card.narrated);
  const warning = element("p", { className: "warning" }, `${narratedWarning} `, claim);
  return card.narrated ? [...calls, warning] : calls;
}

// The figures

function showExample() {
  const { card } = findAttempt(...example);
  byId("example").append(cuesView(card), stagesView(card));
}

function showView(select) {
  const views = select.closest("figure").querySelectorAll(".view");
  views.forEach((view, index) => (view.hidden = index !== select.selectedIndex));
}

function showTip(event) {
  const tip = byId("tip");
  const mark = event.target.closest(".role-mark > [aria-label]");
  tip.hidden = !mark;
  if (!mark) return;
  tip.textContent = mark.getAttribute("aria-label");
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - 300))}px`;
  tip.style.top = `${event.clientY + 14}px`;
}

// A browser finds no section by an address that also holds the filters.
function scrollToSection() {
  byId(readAddress().section)?.scrollIntoView();
}

function closeSample() {
  go(addressWith(CLOSED));
}

filters.elements.setup.append(...setups.map((name) => new Option(name, name)));
filters.addEventListener("input", ({ target: { name, value } }) => {
  // A word is one step back, and not one for each letter.
  const replace = name === "words" && Boolean(value && readAddress().state.words);
  go(addressWith({ ...CLOSED, [name]: value, page: "" }), { replace });
});
filters.addEventListener("submit", (event) => event.preventDefault());
byId("by-stage").onchange = ({ target }) => {
  go(addressWith({ stages: target.checked && "yes" }), { replace: true });
};
byId("close").onclick = closeSample;
dialog.addEventListener("cancel", closeSample);
dialog.addEventListener("click", ({ target }) => target === dialog && closeSample());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.hash);
  if (link.closest("nav")) scrollToSection();
});
document.addEventListener("pointerover", showTip);
addEventListener("popstate", render);
for (const select of document.querySelectorAll(".views")) {
  select.onchange = () => showView(select);
}
if (example) showExample();
render();
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") scrollToSection();
