// A stage with its controls and captions. The query has one pane, and an open match another.

import { button, el, fill, iconButton, notice } from "./dom.js";
import { listenToKeys, listenToPointer, ZOOM_STEP } from "./gestures.js";
import { CT_WINDOWS } from "./pixels.js";
import { Stage } from "./stage.js";
import { factsOf, problemOf, rounded, titleOf } from "./words.js";

const TOOLS = { move: "Move the image", window: "Drag to set window and level", box: "Draw a box" };

export class Pane {
  stage = new Stage();
  tool = "move";
  isDragging = false;
  run = null; // The places of the first and last slice of a run.
  #title = el("h2");
  #counter = el("span.corner.top.left");
  #inRun = el("span.corner.top.right");
  #value = el("span.corner.bottom.left");
  #zoom = el("span.corner.bottom.right");
  #state = el("div.state");
  #band = el("div.band");
  #facts = el("dl.facts", { tabindex: 0 });
  #described = null;
  #error = null;

  /** `onBox` gets each box that the user draws. A pane without it has no tool for boxes. */
  constructor(element, role, { onBox, actions = [] }) {
    const { stage } = this;
    Object.assign(this, { element, onBox });
    const corners = [this.#counter, this.#inRun, this.#value, this.#zoom];
    const named = { tabindex: 0, role: "application", "aria-label": `${role} image` };
    this.screen = el("div.screen", named, stage.canvas, corners, this.#state);
    const oninput = () => stage.scrollTo(this.slider.valueAsNumber - 1);
    this.slider = el("input", { type: "range", min: 1, "aria-label": "Slice", oninput });
    this.toolButtons = Object.entries(TOOLS)
      .filter(([tool]) => tool !== "box" || onBox)
      .map(([tool, label]) => iconButton(tool, label, () => this.useTool(tool), { value: tool }));
    const onchange = () => stage.setWindow(this.#windows()[this.presets.selectedIndex]);
    this.presets = el("select", { "aria-label": "Window preset", onchange });
    this.fields = { level: this.#field("level", "Level"), width: this.#field("width", "Width") };
    fill(
      element,
      el("header", {}, el("span.role", {}, role), this.#title, actions),
      this.screen,
      el("div.slices", {}, this.#band, this.slider),
      el(
        "div.tools",
        {},
        el("div.segments", { role: "group", "aria-label": "Tool" }, this.toolButtons),
        el(
          "div.segments",
          {},
          iconButton("minus", "Zoom out", () => stage.zoomBy(1 / ZOOM_STEP)),
          iconButton("plus", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
          iconButton("fit", "Fit to the pane", () => stage.fit()),
        ),
        el(
          "div.window",
          {},
          this.presets,
          el("label", {}, "L", this.fields.level),
          el("label", {}, "W", this.fields.width),
        ),
      ),
      this.#facts,
    );
    stage.addEventListener("change", () => this.#update());
    listenToPointer(this);
    listenToKeys(this);
    this.useTool("move");
  }

  open(stack, place, { box = null, run = null, reload = false }) {
    this.run = run;
    this.stage.open(stack, place, box, { reload });
    this.screen.ariaBusy = true;
  }

  useTool(tool) {
    this.tool = this.screen.dataset.tool = tool;
    for (const choice of this.toolButtons) choice.ariaPressed = choice.value === tool;
  }

  nextWindow() {
    const windows = this.#windows();
    this.stage.setWindow(windows[(windows.indexOf(this.stage.window) + 1) % windows.length]);
  }

  showValueAt(point) {
    const found = point && this.stage.probe(point);
    const unit = this.stage.slice.unit === "hu" ? " HU" : "";
    fill(
      this.#value,
      found && `${found.isExact ? "" : "≈ "}${found.values.map(rounded).join(", ")}${unit}`,
    );
  }

  /** The presets. The first, null, is the window that suits the image. */
  #windows() {
    return [null, ...(this.stage.slice.unit === "hu" ? CT_WINDOWS : [])];
  }

  #field(name, label) {
    const onchange = ({ target: { valueAsNumber: value } }) => {
      const { level, width } = { ...this.stage.shownWindow, [name]: value };
      if (Number.isFinite(level) && width > 0) this.stage.setWindow({ level, width });
    };
    const onblur = () => this.stage.redraw();
    return el("input", {
      type: "number",
      step: "any",
      "aria-label": label,
      title: label,
      onchange,
      onblur,
    });
  }

  #update() {
    const { stack, slice, place, view, error, isLoading } = this.stage;
    const n = stack.slices.length;
    if (slice !== this.#described) this.#describe(slice);
    this.screen.ariaBusy = isLoading;
    this.element.classList.toggle("single", n === 1);
    const position = slice.position === null ? "" : ` · ${slice.position.toFixed(1)} mm`;
    fill(this.#counter, n > 1 && `Slice ${place + 1} of ${n}${position}`);
    fill(this.#zoom, !error && `${Number((100 * view.zoom).toPrecision(view.zoom < 1 ? 2 : 3))}%`);
    Object.assign(this.slider, { max: n, value: place + 1 });
    const [first, last] = this.run ?? [0, -1];
    fill(this.#inRun, place >= first && place <= last && n > 1 && "In the run");
    this.#band.hidden = !this.run;
    this.#band.style.cssText = `--from: ${first / (n - 1)}; --to: ${last / (n - 1)}`;
    this.#updateWindow();
    if (error === this.#error) return;
    this.#error = error;
    const again = () => this.stage.open(stack, this.stage.place, this.stage.box, { reload: true });
    const retry = error?.kind !== "no_pixels" && button("Try again", again);
    fill(this.#state, error && notice("warning", problemOf(error), error.message, retry));
  }

  #updateWindow() {
    const { window, shownWindow } = this.stage;
    const windows = this.#windows();
    if (this.presets.length !== windows.length + 1) {
      const options = windows.map((preset) => el("option", {}, preset?.name ?? "Automatic"));
      fill(this.presets, options, el("option", { hidden: "", disabled: "" }, "Custom"));
    }
    this.presets.selectedIndex = windows.includes(window)
      ? windows.indexOf(window)
      : windows.length;
    for (const [name, field] of Object.entries(this.fields)) {
      field.disabled = !shownWindow;
      if (field !== document.activeElement)
        field.value = shownWindow ? rounded(shownWindow[name]) : "";
    }
  }

  #describe(slice) {
    this.#described = slice;
    fill(this.#title, titleOf(slice));
    this.#title.title = titleOf(slice);
    const facts = [
      ["Patient", slice.patient ?? "not known"],
      ...factsOf(slice),
      ["Size", `${slice.shape[1]} × ${slice.shape[0]}`],
      ["File", slice.name, slice.path],
    ];
    fill(
      this.#facts,
      facts.map(([name, value, title]) =>
        el("div", { title }, el("dt", {}, name), el("dd", {}, value)),
      ),
    );
  }
}
