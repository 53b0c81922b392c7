"use strict";

const { entries, stageNames, narratedWarning } = JSON.parse(byId("data").textContent);
const attempts = entries.flatMap((entry) => entry.cards.map((card) => ({ entry, card })));
const ROWS_ON_A_PAGE = 20;
const filters = byId("filters");
let matching = [];
let page = 0;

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

function errorText(card) {
  if (card.km === null) return spaced(card.outcome);
  const digits = card.km >= 1000 ? 0 : card.km >= 0.1 ? 1 : 2;
  return card.km.toFixed(digits);
}

// The list of attempts

function applyFilters() {
  const { setup, outcome, cue, checks, order, words } = Object.fromEntries(new FormData(filters));
  const sought = words.trim().toLowerCase();
  matching = attempts.filter(
    ({ entry, card }) =>
      (!setup || card.setup === setup) &&
      (!outcome || card.outcome === outcome) &&
      (!cue || card.cues?.includes(cue)) &&
      (!checks || (checks === "calls" ? card.calls.length : card.narrated)) &&
      `${entry.id} ${entry.place} ${card.guess}`.toLowerCase().includes(sought),
  );
  const direction = order === "nearest" ? 1 : -1;
  matching.sort(
    ({ card: a }, { card: b }) => (a.km === null) - (b.km === null) || direction * (a.km - b.km),
  );
  showPage(0);
}

function showPage(number) {
  page = number;
  const start = page * ROWS_ON_A_PAGE;
  const shown = matching.slice(start, start + ROWS_ON_A_PAGE);
  byId("attempts").tBodies[0].replaceChildren(...shown.map(row));
  byId("count").textContent = shown.length
    ? `${start + 1}–${start + shown.length} of ${matching.length.toLocaleString("en")} attempts`
    : "No attempt matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + shown.length >= matching.length;
}

function row({ entry, card }) {
  return element(
    "tr",
    { onclick: () => openSample(entry, card) },
    element("td", { title: entry.id }, element("button", {}, entry.id)),
    element("td", { title: card.setup }, card.setup),
    element("td", { className: "number" }, errorText(card)),
    element("td", { className: "roomy", title: entry.place }, entry.place),
    element("td", { className: "roomy", title: card.guess }, card.guess),
  );
}

// One sample

function openSample(entry, chosen) {
  const cards = [chosen, ...entry.cards.filter((card) => card !== chosen)];
  const draw = () => byId("cards").replaceChildren(...cards.map((card) => cardView(card, chosen)));
  byId("sample-id").textContent = entry.id;
  byId("truth").replaceChildren(
    entry.photo ? element("img", { src: entry.photo, alt: `Sample ${entry.id}` }) : "",
    element("p", {}, element("b", {}, "True place: "), entry.place),
    element("p", { className: "note" }, entry.credit),
  );
  byId("by-stage").onchange = draw;
  draw();
  byId("sample").showModal();
  byId("sample").scrollTop = 0;
}

function cardView(card, chosen) {
  const result = card.km === null ? errorText(card) : `${errorText(card)} km off`;
  const reasoning = byId("by-stage").checked
    ? stagesView(card)
    : [element("p", { className: "words" }, card.passages.map(passageView)), ...checksView(card)];
  return element(
    "article",
    { className: card === chosen ? "card chosen" : "card" },
    element("h4", {}, card.setup),
    element("p", {}, element("b", {}, result), card.guess && ` · ${card.guess}`),
    cuesView(card),
    reasoning,
    card.reply && element("pre", {}, card.reply),
  );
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
  const calls = card.calls.map(([request, result]) =>
    element("p", { className: "call" }, "Logged call", element("code", {}, request), result),
  );
  return card.narrated ? [...calls, element("p", { className: "warning" }, narratedWarning)] : calls;
}

// The figures

function showExample(holder) {
  const { card } = attempts.find(
    ({ entry, card }) => entry.id === holder.dataset.sample && card.setup === holder.dataset.setup,
  );
  holder.append(cuesView(card), stagesView(card));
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

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
byId("previous").onclick = () => showPage(page - 1);
byId("next").onclick = () => showPage(page + 1);
byId("sample").addEventListener("click", ({ target, currentTarget: dialog }) => {
  if (target === dialog) dialog.close();
});
document.addEventListener("pointerover", showTip);
for (const select of document.querySelectorAll(".views")) {
  select.onchange = () => showView(select);
}
if (byId("example")) showExample(byId("example"));
applyFilters();
