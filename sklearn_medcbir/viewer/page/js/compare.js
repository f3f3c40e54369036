// A match beside the query. The two scroll in step and share a window of Hounsfield units.

import { ask, change, writeReference } from "./address.js";
import { button, byId, el, fill, iconButton, notice } from "./dom.js";
import { Pane } from "./pane.js";
import { openStack } from "./stacks.js";
import { problemOf } from "./words.js";

export class Comparison {
  #reference = null;
  #anchors = null; // For the query and for the match, the first and last place that correspond.

  constructor(queryPane) {
    this.inStep = el("input", { type: "checkbox", checked: "", onchange: () => this.#follow(0) });
    this.stepLabel = el("label.check", {}, this.inStep, "Scroll in step");
    const actions = [
      this.stepLabel,
      iconButton("search", "Search with this match", () => this.#searchWithIt()),
      iconButton("close", "Close the match", () => change({ match: null })),
    ];
    this.pane = new Pane(byId("match-pane"), "Match", { actions });
    this.stages = [queryPane.stage, this.pane.stage];
    this.stages.forEach((stage, side) => {
      stage.addEventListener("slice", () => this.#follow(side));
      stage.addEventListener("window", () => this.#shareWindow(side));
    });
    this.stages[0].addEventListener("change", () => this.#shareStandardWindow());
  }

  /** Open a reference, or close with null. `queryPlaces` are the query's first and last place. */
  async show(reference, queryPlaces, { reload }) {
    const name = reference && `${writeReference(reference)} ${queryPlaces}`;
    if (name === this.name && !reload) return;
    [this.name, this.#reference, this.#anchors] = [name, reference, null];
    const stack = reference && (await openStack(reference.item).catch((error) => error));
    if (name !== this.name) return;
    const failed = stack instanceof Error;
    const close = button("Close", () => change({ match: null }));
    byId("workspace").classList.toggle("comparing", Boolean(stack));
    this.pane.element.hidden = !stack || failed;
    fill(byId("match-state"), failed && notice("warning", problemOf(stack), stack.message, close));
    if (!stack || failed) return;
    const place = stack.placeOf(reference.item);
    const run = reference.run && !stack.tiled ? stack.placesOf(reference.run) : null;
    this.pane.open(stack, place, { box: reference.box, run, reload });
    this.#anchors = [queryPlaces, run ?? [place, place]];
    this.stepLabel.hidden = this.stages.some((stage) => stage.stack.slices.length === 1);
    this.#follow(1);
    this.#shareWindow(0);
    this.#shareStandardWindow();
  }

  #searchWithIt() {
    const { box, run, item } = this.#reference;
    const { stack } = this.pane.stage;
    const slice = stack.slices[stack.placeOf(item)];
    ask(slice, {
      files: null,
      box: String(box) === String(slice.box) ? null : box,
      run,
      scan: Boolean(run),
    });
  }

  #follow(side) {
    if (!this.#anchors || !this.inStep.checked) return;
    const [leader, follower] = [this.stages[side], this.stages[1 - side]];
    const [from, to] = [this.#anchors[side], this.#anchors[1 - side]];
    const place = correspondingPlace(leader.place, leader.stack, from, follower.stack, to);
    follower.scrollTo(place, { quietly: true });
  }

  get #bothInHu() {
    return Boolean(this.#anchors) && this.stages.every((stage) => stage.slice.unit === "hu");
  }

  #shareWindow(side) {
    if (this.#bothInHu)
      this.stages[1 - side].setWindow(this.stages[side].window, { quietly: true });
  }

  #shareStandardWindow() {
    const [query, match] = this.stages;
    if (!this.#bothInHu || !query.standardWindow) return;
    if (match.standardWindow !== query.standardWindow) match.redraw();
    match.standardWindow = query.standardWindow;
  }
}

/**
 * The place in `other` that goes with `place` in `stack`, given that the places `from` go with the
 * places `to`. Within the run that is in proportion. Outside it, it is the same distance away: in
 * millimetres if both stacks have positions, and otherwise in slices.
 */
export function correspondingPlace(place, stack, from, other, to) {
  if (place > from[0] && place < from[1]) {
    return to[0] + ((place - from[0]) / (from[1] - from[0])) * (to[1] - to[0]);
  }
  const end = place <= from[0] ? 0 : 1;
  const [steps, thickness, otherThickness] = [place - from[end], stepOf(stack), stepOf(other)];
  return to[end] + steps * (thickness && otherThickness ? thickness / otherThickness : 1);
}

/** The mean millimetres from one slice to the next, or null. */
function stepOf({ slices }) {
  const [first, last] = [slices[0].position, slices.at(-1).position];
  return first === null || last === null ? null : Math.abs(last - first) / (slices.length - 1);
}
