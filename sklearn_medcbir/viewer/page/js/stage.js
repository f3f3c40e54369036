// The canvas that shows one slice of a stack, with its zoom, its window and a box.

import { clamp, el } from "./dom.js";
import { aspectOf, surroundings, View } from "./geometry.js";
import { Pieces } from "./pieces.js";
import { paint, valuesAt } from "./pixels.js";

const READ_AHEAD = [1, -1, 2, -2, 3, -3];
const LARGE_FRAME = 2048;

/** It sends "change" after each drawing, "slice" when scrolled, and "window" when windowed. */
export class Stage extends EventTarget {
  canvas = el("canvas");
  view = new View();
  stack = null;
  place = 0;
  window = null; // The level and width that were chosen.
  standardWindow = null; // Those that suit the first slice that was shown.
  mark = null; // {place, box}: the box that was searched for or found.
  draft = null; // A box that is being drawn.
  error = null;
  isLoading = true;
  #fitted = null; // The box that fills the screen, until the user zooms or pans.
  #pieces = null;
  #drawn = []; // The pieces on the screen, the finest last.
  #isDue = false;

  constructor() {
    super();
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  get slice() {
    return this.stack.slices[this.place];
  }

  get shownWindow() {
    return this.window ?? this.standardWindow;
  }

  /** The box on the slice in view: the one being drawn, the mark, or else the item's own. */
  get box() {
    return this.draft ?? (this.mark?.place === this.place ? this.mark.box : this.slice.box);
  }

  /** Show a place of a stack. Within the same scan or slide, the zoom and the window stay. */
  open(stack, place, box, { reload = false } = {}) {
    const isSame = stack === this.stack;
    if (!isSame || reload) this.#pieces = new Pieces(stack, () => this.redraw());
    if (!isSame) [this.window, this.standardWindow, this.#drawn] = [null, null, []];
    [this.stack, this.place, this.mark, this.draft] = [stack, place, box && { place, box }, null];
    if (!isSame) {
      const isLost = box && Math.max(...this.slice.shape) > LARGE_FRAME;
      this.#fitted = isLost ? surroundings(box, this.slice.shape) : "whole";
    }
    this.redraw();
  }

  /** Go to a slice. With `quietly`, as when following another stage, no event tells of it. */
  scrollTo(place, { quietly = false } = {}) {
    this.place = clamp(Math.round(place), 0, this.stack.slices.length - 1);
    this.redraw();
    if (!quietly) this.dispatchEvent(new Event("slice"));
  }

  setWindow(window, { quietly = false } = {}) {
    this.window = window;
    this.redraw();
    if (!quietly) this.dispatchEvent(new Event("window"));
  }

  fit() {
    this.#fitted = "whole";
    this.redraw();
  }

  zoomBy(factor, at) {
    this.#fitted = null;
    this.view.zoomBy(factor, at);
    this.redraw();
  }

  panBy(shift) {
    this.#fitted = null;
    this.view.panBy(shift);
    this.redraw();
  }

  /** The values at a point of the frame, and whether they are the file's own or a mean of several. */
  probe(point) {
    for (const { pixels, box } of this.#drawn.toReversed()) {
      const values = valuesAt(pixels, box, point);
      if (values) return { values, isExact: pixels.rows === box[2] - box[0] };
    }
    return null;
  }

  redraw() {
    if (this.#isDue || !this.stack) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (!this.canvas.clientWidth) return;
      this.#measure();
      this.#gather();
      this.#draw();
      this.dispatchEvent(new Event("change"));
    });
  }

  #measure() {
    const { view, canvas, slice } = this;
    view.screen = [canvas.clientHeight, canvas.clientWidth];
    [view.shape, view.aspect] = [slice.shape, aspectOf(slice)];
    if (this.#fitted) view.fit(this.#fitted === "whole" ? view.whole : this.#fitted);
  }

  #gather() {
    const { stack, slice, view } = this;
    const density = Math.max(...view.scales) * devicePixelRatio;
    const needed = [stack.overview(slice), ...stack.details(slice, view.visible, density)];
    const neighbours = READ_AHEAD.map((step) => stack.slices[this.place + step]).filter(Boolean);
    this.#pieces.want([...needed, ...neighbours.map((other) => stack.overview(other))]);
    const answers = needed.map((piece) => this.#pieces.get(piece));
    this.error = answers.find((answer) => answer instanceof Error) ?? null;
    this.isLoading = !this.error && answers.includes(undefined);
    if (this.error) this.#drawn = [];
    if (this.error || !answers[0]) return; // The slice before stays up, so scrolling does not flicker.
    this.standardWindow ??= answers[0].window;
    const painted = new Map(this.#drawn.map((piece) => [piece.pixels, piece]));
    this.#drawn = needed
      .map(({ box }, at) => painted.get(answers[at]) ?? { box, pixels: answers[at] })
      .filter(({ pixels }) => pixels);
  }

  #draw() {
    const { canvas, view } = this;
    [canvas.height, canvas.width] = view.screen.map((side) => Math.round(side * devicePixelRatio));
    const context = canvas.getContext("2d");
    for (const piece of this.#drawn) {
      if (piece.window !== this.shownWindow) piece.picture = paint(piece.pixels, this.shownWindow);
      piece.window = this.shownWindow;
      context.drawImage(piece.picture, ...this.#onCanvas(piece.box));
    }
    if (!this.box || !this.#drawn.length) return;
    const colour = getComputedStyle(canvas).getPropertyValue("--box");
    for (const [style, width] of [
      ["#000a", 4],
      [colour, 2],
    ]) {
      Object.assign(context, { strokeStyle: style, lineWidth: width * devicePixelRatio });
      context.setLineDash(this.draft && style === colour ? [8, 5] : []);
      context.strokeRect(...this.#onCanvas(this.box));
    }
  }

  /** A box as x, y, width and height in whole pixels of the canvas, so that pieces leave no seam. */
  #onCanvas(box) {
    const corners = [box.slice(0, 2), box.slice(2)].flatMap((corner) => this.view.toScreen(corner));
    const [top, left, bottom, right] = corners.map((edge) => Math.round(edge * devicePixelRatio));
    return [left, top, right - left, bottom - top];
  }
}
