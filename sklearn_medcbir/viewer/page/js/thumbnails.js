// Small pictures of items. Only a few load at once, and those that have left the page are passed
// over, so that a quick scroll leaves no long queue in front of a search.

import { getBlob } from "./api.js";
import { el, fill, icon, svg } from "./dom.js";
import { aspectOf, surroundings } from "./geometry.js";
import { Recent } from "./recent.js";
import { problemOf } from "./words.js";

const AT_ONCE = 4;
const loaded = new Recent(1000);
const queue = [];
let running = 0;

export const forgetThumbnails = () => loaded.clear();

/** A picture of an item's frame. A `box` is drawn on it, and a small one is shown from close by. */
export function thumbnail(item, { box = null, window = null } = {}) {
  const holder = el("div.thumbnail.loading");
  const view = box && surroundings(box, item.shape);
  const parameters = { box: view, ...(item.unit === "hu" && window) };
  const key = JSON.stringify([item.id, parameters]);

  function show(blob) {
    const url = URL.createObjectURL(blob);
    const onload = () => {
      URL.revokeObjectURL(url);
      holder.classList.remove("loading");
    };
    const image = el("img", { src: url, alt: "", draggable: false, onload });
    fill(holder, image, box && outline(box, view, aspectOf(item)));
  }

  async function load() {
    if (!holder.isConnected) return;
    try {
      const blob = await getBlob(`items/${item.id}/thumbnail`, parameters);
      loaded.set(key, blob);
      show(blob);
    } catch (error) {
      holder.className = "thumbnail absent";
      holder.title = error.message;
      fill(holder, icon("no-image"), el("span", {}, problemOf(error)));
    }
  }

  if (loaded.get(key)) show(loaded.get(key));
  else {
    queue.push(load);
    queueMicrotask(advance); // By then the caller has put the holder into the page.
  }
  return holder;
}

async function advance() {
  if (running === AT_ONCE) return;
  running += 1;
  while (queue.length) await queue.shift()();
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
