// What the mouse and the keys do to a pane's stage.

import { isTyping } from "./dom.js";
import { boxAround, boxBetween, centreOf, sizeOf } from "./geometry.js";

export const ZOOM_STEP = 1.4;
const WHEEL_PER_SLICE = 40;
const LEAST_BOX = 4; // In pixels of the frame.
const SLIP = 5; // In pixels of the screen.
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const difference = (a, b) => a.map((value, axis) => value - b[axis]);

export function listenToPointer(pane) {
  const { stage, screen } = pane;
  const pointOf = (event) => {
    const { top, left } = stage.canvas.getBoundingClientRect();
    return [event.clientY - top, event.clientX - left];
  };
  let drag = null;
  let turned = 0;

  stage.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  stage.canvas.addEventListener("pointerdown", (event) => {
    if (!stage.shownWindow) return;
    const tool =
      event.button === 2 ? "window" : event.button === 1 || event.shiftKey ? "move" : pane.tool;
    const point = pointOf(event);
    drag = { tool, last: point, corner: stage.view.toFrame(point) };
    stage.draft = null;
    pane.isDragging = true;
    stage.canvas.setPointerCapture(event.pointerId);
    screen.focus();
  });
  stage.canvas.addEventListener("pointermove", (event) => {
    const point = pointOf(event);
    pane.showValueAt(stage.view.toFrame(point));
    if (!drag) return;
    const shift = difference(point, drag.last);
    drag.last = point;
    if (drag.tool === "move") stage.panBy(shift);
    else if (drag.tool === "window") dragWindow(stage, shift);
    else stage.draft = boxBetween(drag.corner, stage.view.toFrame(point), stage.slice.shape);
    stage.redraw();
  });
  stage.canvas.addEventListener("pointerleave", () => pane.showValueAt(null));
  stage.canvas.addEventListener("lostpointercapture", () => {
    [drag, stage.draft, pane.isDragging] = [null, null, false];
    stage.redraw();
  });
  stage.canvas.addEventListener("pointerup", () => {
    if (drag?.tool !== "box") return;
    // On a slide, a click stands for a box of a tile's size. The hand may slip in a click.
    const isClick = !stage.draft || Math.max(...sizeOf(stage.draft)) * stage.view.zoom < SLIP;
    if (isClick) stage.draft = stage.stack.tiled ? tileAround(stage, drag.corner) : null;
    finishBox(pane);
  });
  stage.canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      if (event.ctrlKey || event.metaKey || stage.stack.slices.length === 1) {
        stage.zoomBy(Math.exp(-event.deltaY / 300), pointOf(event));
      } else if (Math.abs((turned += event.deltaY)) >= WHEEL_PER_SLICE) {
        stage.scrollTo(stage.place + Math.sign(turned));
        turned = 0;
      }
    },
    { passive: false },
  );
}

export function listenToKeys(pane) {
  pane.screen.addEventListener("keydown", (event) => {
    if (isTyping(event) || event.target !== pane.screen) return;
    const action = (pane.stage.draft && boxKey(pane, event)) || viewKey(pane, event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}

/** Put a box in the middle of the view, for the keys to move. */
export function beginBox(stage) {
  const { visible } = stage.view;
  const side = Math.min(...sizeOf(visible)) / 4;
  stage.draft = stage.stack.tiled
    ? tileAround(stage, centreOf(visible))
    : (stage.box ?? boxAround(centreOf(visible), [side, side], stage.slice.shape));
  stage.redraw();
}

const tileAround = ({ slice }, point) => boxAround(point, sizeOf(slice.box), slice.shape);

function finishBox(pane, { keep = true } = {}) {
  const box = pane.stage.draft;
  pane.stage.draft = null;
  pane.stage.redraw();
  if (keep && box && Math.min(...sizeOf(box)) >= LEAST_BOX) pane.onBox(box);
}

/** Down raises the level and right widens the window, each in step with the window's width. */
function dragWindow(stage, [down, right]) {
  const { level, width } = stage.shownWindow;
  stage.setWindow({ level: level + (down * width) / 300, width: width * Math.exp(right / 250) });
}

function boxKey(pane, { key, shiftKey }) {
  const { stage } = pane;
  if (key === "Enter" || key === "Escape") return () => finishBox(pane, { keep: key === "Enter" });
  if (!ARROWS[key]) return null;
  return () => {
    const step = ARROWS[key].map((sign) => sign * Math.max(1, Math.round(8 / stage.view.zoom)));
    const add = (pair, times) => pair.map((value, axis) => value + times * step[axis]);
    const size = add(sizeOf(stage.draft), shiftKey ? 2 : 0).map((side) =>
      Math.max(side, LEAST_BOX),
    );
    stage.draft = boxAround(add(centreOf(stage.draft), shiftKey ? 0 : 1), size, stage.slice.shape);
    stage.redraw();
  };
}

function viewKey(pane, { key, shiftKey }) {
  const { stage } = pane;
  const last = stage.stack.slices.length - 1;
  const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -last, End: last }[
    key
  ];
  if (step && last && !shiftKey) return () => stage.scrollTo(stage.place + step);
  if (ARROWS[key]) return () => stage.panBy(ARROWS[key].map((sign) => -40 * sign));
  if (key === "+" || key === "=") return () => stage.zoomBy(ZOOM_STEP);
  if (key === "-") return () => stage.zoomBy(1 / ZOOM_STEP);
  if (key === "0") return () => stage.fit();
  return key.toLowerCase() === "w" ? () => pane.nextWindow() : null;
}
