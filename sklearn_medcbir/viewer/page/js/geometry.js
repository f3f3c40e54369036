// Boxes, which are [top, left, bottom, right] in a frame's pixels, and the view of a frame.

import { clamp } from "./dom.js";

const MOST_ZOOM = 40;

/** How much taller than wide a pixel is. */
export const aspectOf = ({ spacing }) =>
  spacing?.every((s) => s > 0) ? spacing[0] / spacing[1] : 1;

/** A box of `height` and `width` about a point, moved and cut to lie inside the frame. */
export function boxAround([row, column], [height, width], [rows, columns]) {
  [height, width] = [clamp(Math.round(height), 1, rows), clamp(Math.round(width), 1, columns)];
  const top = clamp(Math.round(row - height / 2), 0, rows - height);
  const left = clamp(Math.round(column - width / 2), 0, columns - width);
  return [top, left, top + height, left + width];
}

export const centreOf = ([top, left, bottom, right]) => [(top + bottom) / 2, (left + right) / 2];

export const sizeOf = ([top, left, bottom, right]) => [bottom - top, right - left];

/** The box between two corners, cut to the frame. */
export function boxBetween(from, to, shape) {
  const edges = (pick) =>
    shape.map((side, axis) => clamp(Math.round(pick(from[axis], to[axis])), 0, side));
  return [...edges(Math.min), ...edges(Math.max)];
}

/** The part of a frame that shows a box well: enough to tell where it is, and no more. */
export function surroundings(box, shape) {
  const side = Math.max(3 * Math.max(...sizeOf(box)), 128);
  return boxAround(centreOf(box), [side, side], shape);
}

/** Which point of a frame is in the middle of the screen, and how large its pixels are there. */
export class View {
  shape = [1, 1];
  aspect = 1;
  screen = [1, 1]; // Height and width in CSS pixels.
  centre = [0, 0];
  zoom = 1; // CSS pixels to a column.

  get scales() {
    return [this.zoom * this.aspect, this.zoom];
  }

  get whole() {
    return [0, 0, ...this.shape];
  }

  /** The part of the frame that is on the screen. */
  get visible() {
    return boxBetween(this.toFrame([0, 0]), this.toFrame(this.screen), this.shape);
  }

  toFrame(point) {
    return point.map(
      (p, axis) => this.centre[axis] + (p - this.screen[axis] / 2) / this.scales[axis],
    );
  }

  toScreen(point) {
    return point.map(
      (p, axis) => (p - this.centre[axis]) * this.scales[axis] + this.screen[axis] / 2,
    );
  }

  #zoomToFit(box) {
    const [height, width] = sizeOf(box);
    return Math.min(this.screen[0] / (height * this.aspect), this.screen[1] / width);
  }

  fit(box) {
    this.centre = centreOf(box);
    this.zoom = this.#zoomToFit(box);
  }

  /** Zoom so that what is under the screen's point `at` stays there. */
  zoomBy(factor, at = this.screen.map((side) => side / 2)) {
    const [fixed, fitted] = [this.toFrame(at), this.#zoomToFit(this.whole)];
    this.zoom = clamp(this.zoom * factor, fitted / 2, Math.max(MOST_ZOOM, fitted));
    this.panBy(this.toScreen(fixed).map((p, axis) => at[axis] - p));
  }

  panBy(shift) {
    this.centre = this.centre.map((c, axis) =>
      clamp(c - shift[axis] / this.scales[axis], 0, this.shape[axis]),
    );
  }
}
