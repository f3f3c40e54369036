// The screen of a search: the query, perhaps a match beside it, and the list of matches.

import { ask, visit } from "./address.js";
import { ApiError } from "./api.js";
import { Comparison } from "./compare.js";
import { button, byId, fill, notice } from "./dom.js";
import { Pane } from "./pane.js";
import { QueryBar } from "./query-bar.js";
import { showInWindow, showResults } from "./results.js";
import { droppedStack, openStack } from "./stacks.js";
import { problemOf } from "./words.js";

const WINDOW_REST_MS = 200;

const pane = new Pane(byId("query-pane"), "Query", {
  onBox: (box) => ask(pane.stage.slice, { box }),
});
const comparison = new Comparison(pane);
new QueryBar(pane);
let latest = null;
let shownQuery = null;
let windowTimer = null;

/** Put a notice in the place of the whole workspace, or with null take it away. */
function cover(content) {
  fill(byId("workspace-state"), content);
  byId("workspace").classList.toggle("covered", Boolean(content));
}

async function stackOf({ files, item, check, run }) {
  if (files) return droppedStack(files);
  const known = pane.stage.stack;
  const isKnown = shownQuery && known && !known.files && known.placeOf(item) >= 0;
  if (!isKnown) cover(notice("waiting", "Opening the image"));
  const stack = isKnown ? known : await openStack(item);
  const isOther = check && stack.slices[stack.placeOf(item)].check !== check;
  if (isOther || stack.placesOf(run).includes(-1)) {
    throw new ApiError(
      "missing",
      "The address was made for another index, or before this one was built again.",
    );
  }
  return stack;
}

export async function showWorkspace(state, { reload = false } = {}) {
  latest = state;
  if (reload) shownQuery = null;
  const stack = await stackOf(state).catch((error) => error);
  if (state !== latest) return;
  const back = button("Back to the archive", () => visit({}));
  if (stack instanceof Error)
    return cover(notice("warning", problemOf(stack), stack.message, back));
  if (!stack || stack.placeOf(state.item) < 0) {
    const text =
      "The viewer keeps no dropped file, so a reload or a copied address cannot bring it back.";
    const choose = button("Choose files", () => byId("file-input").click(), { class: "primary" });
    return cover(notice("upload", "Drop the files again", text, choose, back));
  }
  cover(null);
  const place = stack.placeOf(state.item);
  const run = state.scan && !stack.tiled ? stack.placesOf(state.run) : null;
  const query = JSON.stringify([state.files, state.item, state.box, state.scan, state.run]);
  if (query !== shownQuery) {
    if (!state.box || stack !== pane.stage.stack) pane.useTool(state.box ? "box" : "move");
    pane.open(stack, place, { box: state.box, run, reload });
  }
  shownQuery = query;
  if (document.activeElement === document.body || !document.activeElement.offsetParent) {
    pane.screen.focus();
  }
  comparison.show(state.match, run ?? [place, place], { reload });
  showResults(state, stack);
}

// The matches take the query's window: its first at once, and a dragged one when it comes to rest.
pane.stage.addEventListener("change", () => {
  const { slice, window, shownWindow } = pane.stage;
  const { level, width } = shownWindow ?? {};
  const apply = () => showInWindow(slice.unit === "hu" && shownWindow ? { level, width } : null);
  clearTimeout(windowTimer);
  if (window) windowTimer = setTimeout(apply, WINDOW_REST_MS);
  else apply();
});
