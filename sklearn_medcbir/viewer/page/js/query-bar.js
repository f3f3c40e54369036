// The choice of what to search by: the image in view, a box on it, or a run of slices.

import { ask, current } from "./address.js";
import { button, byId, clamp, el, fill, icon, isTyping, refill } from "./dom.js";
import { beginBox } from "./gestures.js";

export class QueryBar {
  #shown = null;
  // These lie in the pane and take no room of their own, so the image never moves under a drag.
  #controls = el("div.query-controls");
  #hint = el("p.box-hint", { role: "status" });

  constructor(pane) {
    this.pane = pane;
    pane.element.querySelector("header").append(this.#controls);
    pane.screen.append(this.#hint);
    pane.stage.addEventListener("change", () => this.#update());
    pane.screen.addEventListener("keydown", (event) => {
      if (event.defaultPrevented || event.target !== pane.screen) return;
      if (event.key === "Enter") this.#byImage();
    });
    // Some keyboards need Alt for the brackets.
    addEventListener("keydown", (event) => {
      if (!pane.screen.clientWidth || event.defaultPrevented) return;
      const end = event.target.matches("input[type=search]") ? -1 : ["[", "]"].indexOf(event.key);
      if (end >= 0 && !event.metaKey) this.#moveEnd(end, pane.stage.place);
      if (event.key.toLowerCase() === "b" && !isTyping(event)) this.#byBox({ withKeys: true });
    });
  }

  #byImage() {
    this.pane.useTool("move");
    this.pane.stage.redraw();
    ask(this.pane.stage.slice);
  }

  #byBox({ withKeys }) {
    this.pane.useTool("box");
    this.pane.screen.focus();
    if (withKeys) beginBox(this.pane.stage);
    this.pane.stage.redraw();
  }

  /** Search by the slices at two places, or by the whole stack. */
  #byRun(places) {
    const { stack, slice } = this.pane.stage;
    this.pane.useTool("move");
    this.pane.stage.redraw();
    ask(slice, { scan: true, run: places?.map((place) => stack.slices[place].id) });
  }

  /** Move the run's first (0) or last (1) slice. The other end gives way if it must. */
  #moveEnd(end, place) {
    const { stack } = this.pane.stage;
    if (stack.slices.length === 1 || !Number.isFinite(place)) return;
    const [first, last] = stack.placesOf(current().run);
    place = clamp(Math.round(place), 0, stack.slices.length - 1);
    this.#byRun(end ? [Math.min(first, place), place] : [place, Math.max(last, place)]);
  }

  #update() {
    const { stack, slice } = this.pane.stage;
    const state = current();
    const mode = this.pane.tool === "box" || state.box ? "box" : state.scan ? "scan" : "image";
    const isElsewhere = mode === "image" && slice.id !== state.item;
    const isScan = stack.slices.length > 1;
    const run = stack.placesOf(state.run);
    const hint = this.pane.tool === "box" && boxHint(this.pane);
    const shown = String([mode, isElsewhere, isScan, stack.tiled, run, hint]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const choice = (name, symbol, label, onclick) =>
      button([icon(symbol), label], onclick, { "aria-pressed": mode === name, "data-key": name });
    refill(
      byId("query-modes"),
      choice("image", "image", isScan ? "Slice" : stack.tiled ? "Tile" : "Image", () =>
        this.#byImage(),
      ),
      // A click that a key made has no count.
      choice("box", "box", "Box", (event) => this.#byBox({ withKeys: !event.detail })),
      isScan && choice("scan", "layers", "Run of slices", () => this.#byRun()),
      stack.tiled && choice("scan", "tiles", "Whole slide", () => this.#byRun()),
    );
    const here = button("Search with this slice", () => this.#byImage(), { class: "primary" });
    refill(
      this.#controls,
      isElsewhere && here,

      mode === "scan" && isScan && [this.#end(0, run), this.#end(1, run)],
    );
    fill(this.#hint, hint);
  }

  #end(end, run) {
    const name = ["First", "Last"][end];
    const onchange = ({ target }) => this.#moveEnd(end, target.valueAsNumber - 1);
    const field = { type: "number", min: 1, value: run[end] + 1, onchange, "data-key": name };
    const label = ["Start here", "End here"][end];
    return el(
      "div.segments",
      {},
      button(label, () => this.#moveEnd(end, this.pane.stage.place), { "data-key": label }),
      el("input", { ...field, "aria-label": `${name} slice`, title: `${name} slice` }),
    );
  }
}

function boxHint({ stage: { stack, draft, mark }, isDragging }) {
  if (isDragging) return null;
  if (draft) return "Arrows move it. Shift and arrows size it. Enter searches.";
  if (mark && current().box) return null;
  return stack.tiled
    ? "Click the tissue, or drag a box around it."
    : "Drag a box around the finding.";
}
