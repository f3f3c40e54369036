// The archive as a grid of cards. Only the cards in view exist, however many there are.

import { addressOf, change } from "./address.js";
import { getJson } from "./api.js";
import { button, byId, clamp, el, fill, icon, isTyping, notice } from "./dom.js";
import { Recent } from "./recent.js";
import { thumbnail } from "./thumbnails.js";
import { count, number, problemOf, titleOf } from "./words.js";

const PAGE = 60;
const [LEAST_WIDTH, GAP, CAPTION] = [168, 14, 54];
// Browsers cut an element off at some millions of pixels. A longer grid is mapped onto this height.
const MOST_HEIGHT = 8_000_000;

const [scroller, sheet] = [byId("grid"), byId("cards")];
const pages = new Recent(40);
const cards = new Map(); // The elements in the page, by their place in the grid.
let where = null;
let total = 0;
let offset = 0; // How far the grid is scrolled, in its own pixels.
let focused = 0;
let wantsFocus = false;
let fetching = false;
let generation = 0;

/** Show the cards that pass `filters`. With the same filters as before, the grid stays in place. */
export function showGrid(filters, { reload = false } = {}) {
  const isSame = JSON.stringify(filters) === JSON.stringify(where);
  if (!isSame) [offset, focused, total] = [0, 0, 0];
  if (!isSame || reload) {
    where = filters;
    generation += 1;
    pages.clear();
    cards.clear();
    fill(sheet);
    fill(byId("grid-state"), notice("waiting", "Loading the archive"));
  }
  // An element that has just been hidden keeps the focus until the next drawing.
  const holder = document.activeElement;
  wantsFocus = isSame && (holder === document.body || !holder.checkVisibility());
  scrollTo(offset);
}

function layout() {
  const width = sheet.clientWidth;
  const columns = Math.max(1, Math.floor((width + GAP) / (LEAST_WIDTH + GAP)));
  const side = (width + GAP) / columns - GAP;
  const rowHeight = Math.round(side + CAPTION + GAP);
  const height = Math.ceil(total / columns) * rowHeight;
  const range = Math.max(0, height - scroller.clientHeight);
  const stretch = height > MOST_HEIGHT ? range / (MOST_HEIGHT - scroller.clientHeight) : 1;
  return { columns, side, rowHeight, height, range, stretch };
}

function scrollTo(target) {
  if (!scroller.clientHeight) return;
  const { height, range, stretch } = layout();
  sheet.style.height = `${Math.min(height, MOST_HEIGHT)}px`;
  offset = clamp(target, 0, range);
  scroller.scrollTop = offset / stretch;
  draw();
}

function draw() {
  const { columns, side, rowHeight } = layout();
  const first = Math.floor(offset / rowHeight) * columns;
  const end = Math.min(total, Math.ceil((offset + scroller.clientHeight) / rowHeight) * columns);
  for (const [place, card] of cards) {
    if (place >= first && place < end) continue;
    if (card === document.activeElement) scroller.focus({ preventScroll: true });
    card.remove();
    cards.delete(place);
  }
  let missing = total || pages.get(0) ? null : 0;
  for (let place = first; place < end; place++) {
    const page = Math.floor(place / PAGE);
    const data = pages.get(page)?.[place % PAGE];
    if (!pages.get(page)) missing ??= page;
    if (!cards.has(place) || (data && !cards.get(place).href)) {
      cards.get(place)?.remove();
      cards.set(place, sheet.appendChild(data ? cardOf(data, place) : el("div.card.loading")));
    }
    const card = cards.get(place);
    const top = Math.floor(place / columns) * rowHeight - offset + scroller.scrollTop;
    card.style.cssText = `top: ${top}px; left: ${(place % columns) * (side + GAP)}px;
      width: ${side}px; height: ${rowHeight - GAP}px`;
    card.tabIndex = place === clamp(focused, first, end - 1) ? 0 : -1;
  }
  if (wantsFocus && cards.get(focused)?.href) {
    wantsFocus = false;
    cards.get(focused).focus({ preventScroll: true });
  }
  if (missing !== null && !fetching) fetchPage(missing);
}

async function fetchPage(page) {
  const asked = generation;
  fetching = true;
  const answer = await getJson("cards", { where, start: page * PAGE, count: PAGE }).catch((e) => e);
  fetching = false;
  if (asked === generation) {
    const failed = answer instanceof Error;
    total = failed ? 0 : answer.n_cards;
    pages.set(failed ? 0 : page, answer.cards ?? []);
    fill(byId("grid-count"), !failed && summary(answer));
    fill(byId("grid-state"), failed ? failure(answer) : !total && nothing());
  }
  scrollTo(offset);
}

function summary({ n_cards, n_items }) {
  const images = count(n_items, "image");
  return n_cards === n_items ? images : `${images} in ${count(n_cards, "card")}`;
}

const clearFilters = () =>
  where.length > 0 && button("Clear the filters", () => change({ where: [] }));

function failure(error) {
  const retry = button("Try again", () => showGrid(where, { reload: true }));
  return notice("warning", problemOf(error), error.message, retry, clearFilters());
}

function nothing() {
  return where.length
    ? notice("filter", "No image passes these filters", null, clearFilters())
    : notice("no-image", "The archive is empty", "Add images to it with medcbir index.");
}

function cardOf({ item, n_items }, place) {
  const href = addressOf({ item: item.id, check: item.check });
  const below = [item.patient ?? (item.labels.length > 0 && item.name), item.modality];
  return el(
    "a.card",
    { href, title: item.name, draggable: false, onfocus: () => (focused = place) },
    thumbnail(item, { box: n_items > 1 ? null : item.box }),
    n_items > 1 &&
      el(
        "span.badge",
        { title: count(n_items, item.box ? "region" : "image") },
        icon(item.box ? "tiles" : "layers"),
        number(n_items),
      ),
    el("strong", {}, titleOf(item)),
    el("span.faint", {}, below.filter(Boolean).join(" · ")),
  );
}

scroller.addEventListener("scroll", () => {
  if (!scroller.clientHeight) return;
  const { stretch } = layout();
  // The browser rounds what `scrollTo` sets, and that must not move the grid.
  if (Math.abs(scroller.scrollTop - offset / stretch) >= 1) offset = scroller.scrollTop * stretch;
  draw();
});

scroller.addEventListener(
  "wheel",
  (event) => {
    if (layout().stretch === 1 || event.ctrlKey) return;
    event.preventDefault(); // The browser would scroll by the stretched distance.
    scrollTo(offset + event.deltaY);
  },
  { passive: false },
);

scroller.addEventListener("keydown", (event) => {
  const { columns, rowHeight } = layout();
  const screenful = columns * Math.max(1, Math.floor(scroller.clientHeight / rowHeight));
  const step = {
    ...{ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns },
    ...{ PageUp: -screenful, PageDown: screenful, Home: -total, End: total },
  }[event.key];
  if (!step || isTyping(event)) return;
  event.preventDefault();
  focused = clamp(focused + step, 0, total - 1);
  wantsFocus = true;
  const top = Math.floor(focused / columns) * rowHeight;
  scrollTo(clamp(offset, top + rowHeight - scroller.clientHeight, top));
});

new ResizeObserver(() => where && scrollTo(offset)).observe(scroller);
