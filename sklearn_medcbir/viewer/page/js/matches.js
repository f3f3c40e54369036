// The cards of the matches, and of those that were marked as like or unlike.

import { change, current, writeReference } from "./address.js";
import { getJson } from "./api.js";
import { byId, el, fill, icon, iconButton, isTyping, refill } from "./dom.js";
import { thumbnail } from "./thumbnails.js";
import { count, factsOf, titleOf } from "./words.js";

const MARKS = { like: "More like this", unlike: "Less like this" };
const list = byId("match-list");

const referenceOf = ({ id, box, run }) => ({ item: id, box, run });

function mark(kind, reference) {
  const state = current();
  const without = (marks) => marks.filter(({ item }) => item !== reference.item);
  const marks = { like: without(state.like), unlike: without(state.unlike) };
  if (kind) marks[kind].push(reference);
  change(marks);
}

/** Show matches. Those in Hounsfield units get `window`, so that they look as the query does. */
export function showMatches(matches, window) {
  // The cards' keys are their ranks, so after a mark the focus is on the card that moved up.
  refill(
    list,
    matches.map((match) => cardOf(match, window)),
  );
  highlight(current().match);
}

/** Single out the card of the match that is open. */
export function highlight(reference) {
  for (const card of list.children) {
    card.firstChild.ariaCurrent =
      card.dataset.reference === (reference && writeReference(reference));
  }
}

function cardOf(match, window) {
  const reference = referenceOf(match);
  const facts = factsOf(match)
    .map((fact) => fact.join("\u00a0"))
    .join(" · ");
  const onkeydown = (event) => {
    const kind = { l: "like", u: "unlike" }[event.key.toLowerCase()];
    if (kind && !isTyping(event)) mark(kind, reference);
  };
  const onclick = () => change({ match: reference });
  return el(
    "li.match",
    { "data-reference": writeReference(reference), onkeydown },
    el(
      "button.open",
      { type: "button", onclick, "data-key": match.rank, title: match.name },
      thumbnail(match, { box: match.box, window }),
      el("span.badge.rank", {}, String(match.rank)),
      el(
        "span.caption",
        {},
        el("strong", { title: titleOf(match) }, titleOf(match)),
        match.patient && el("span", { title: match.patient }, icon("patient"), match.patient),
        match.run &&
          el("span", {}, icon("layers"), count(match.run_length, match.box ? "image" : "slice")),
        !match.patient && match.labels.length > 0 && el("span.faint", {}, match.name),
        facts && el("span.faint.facts-in-brief", { title: facts }, facts),
      ),
    ),
    el(
      "div.marks",
      {},
      el(
        "span.faint",
        { title: "Distance: the smaller, the more alike" },
        match.distance.toFixed(3),
      ),
      Object.entries(MARKS).map(([kind, label]) =>
        iconButton(kind, label, () => mark(kind, reference), {
          class: `plain ${kind}`,
          "data-key": `${kind} ${match.rank}`,
        }),
      ),
    ),
  );
}

let shownMarks = null;

/** Show the marked matches, each of which a click takes back. */
export function showMarks(state, window) {
  const kinds = Object.keys(MARKS).filter((kind) => state[kind].length);
  const shown = JSON.stringify([state.like, state.unlike, window]);
  if (shown === shownMarks) return;
  shownMarks = shown;
  const example = (reference) => {
    const named = { title: "Take this mark back", "aria-label": "Take this mark back" };
    const onclick = () => mark(null, reference);
    const element = el("button.example", { type: "button", onclick, ...named }, icon("close"));
    getJson(`items/${reference.item}`).then(
      (item) => element.prepend(thumbnail(item, { box: reference.box, window })),
      (error) => (element.title = error.message),
    );
    return element;
  };
  fill(
    byId("marked"),
    kinds.map((kind) =>
      el(
        `div.${kind}`,
        { role: "group", "aria-label": MARKS[kind] },
        el("span", {}, icon(kind), kind === "like" ? "Like" : "Unlike"),
        state[kind].map(example),
      ),
    ),
  );
}

list.addEventListener("keydown", (event) => {
  const columns = getComputedStyle(list).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || isTyping(event)) return;
  event.preventDefault();
  const cards = [...list.children];
  const next = cards[cards.indexOf(event.target.closest("li")) + step]?.firstChild;
  next?.focus();
  if (current().match) next?.click();
});
