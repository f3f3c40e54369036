// Small pictures of items. They load a few to a request, and those that have left the page are
// passed over, so that a quick scroll leaves no long queue in front of a search.

import { post } from "./api.js";
import { el, fill, icon, svg } from "./dom.js";
import { aspectOf, surroundings } from "./geometry.js";
import { Recent } from "./recent.js";
import { problemOf } from "./words.js";

const [PER_REQUEST, AT_ONCE] = [12, 2];
const loaded = new Recent(1000);
let queue = [];
let running = 0;

export const forgetThumbnails = () => loaded.clear();

/** A picture of an item's frame. A `box` is drawn on it, and a small one is shown from close by. */
export function thumbnail(item, { box = null, window = null } = {}) {
  const holder = el("div.thumbnail.loading");
  const view = box && surroundings(box, item.shape);
  const asked = { item: item.id, box: view, ...(item.unit === "hu" && window) };
  const key = JSON.stringify(asked);

  function show({ jpeg, error }) {
    if (error) {
      holder.className = "thumbnail absent";
      holder.title = error.detail;
      fill(holder, icon("no-image"), el("span", {}, problemOf(error)));
      return;
    }
    loaded.set(key, jpeg);
    const onload = () => holder.classList.remove("loading");
    const src = `data:image/jpeg;base64,${jpeg}`;
    const image = el("img", { src, alt: "", draggable: false, onload });
    fill(holder, image, box && outline(box, view, aspectOf(item)));
  }

  if (loaded.get(key)) show({ jpeg: loaded.get(key) });
  else {
    queue.push({ holder, asked, show });
    queueMicrotask(advance); // By then the caller has put the holder into the page.
  }
  return holder;
}

async function advance() {
  if (running === AT_ONCE) return;
  running += 1;
  while ((queue = queue.filter(({ holder }) => holder.isConnected)).length) {
    const batch = queue.splice(0, PER_REQUEST);
    const answers = await post("thumbnails", { body: batch.map(({ asked }) => asked) })
      .then((response) => response.json())
      .catch(({ kind, message }) => batch.map(() => ({ error: { kind, detail: message } })));
    for (const [at, { show }] of batch.entries()) show(answers[at]);
  }
  running -= 1;
}

function outline(box, view, aspect) {
  const place = ([top, left, bottom, right]) => ({
    x: left,
    y: top * aspect,
    width: right - left,
    height: (bottom - top) * aspect,
  });
  const viewBox = Object.values(place(view)).join(" ");
  const rectangles = ["under", "over"].map((name) => svg("rect", { ...place(box), class: name }));
  return svg("svg", { class: "outline", viewBox, role: "img", "aria-label": "Box" }, ...rectangles);
}
