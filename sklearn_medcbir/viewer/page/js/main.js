// Shows the screen that the address names, and holds the keys that work everywhere.

import "./api.js"; // First, as it takes the token out of the address.
import { change, current, visit } from "./address.js";
import { byId, fill, isTyping } from "./dom.js";
import { listenForFiles } from "./drop.js";
import { chips, showFilters } from "./filters.js";
import { showGrid } from "./grid.js";
import { forgetResults } from "./results.js";
import { forgetStacks } from "./stacks.js";
import { watchArchive } from "./status.js";
import { forgetThumbnails } from "./thumbnails.js";
import { showWorkspace } from "./workspace.js";

let gridFilters = []; // Those to come back to. A search has filters of its own.
let filtersInSearch = false;
const stale = { grid: false, filters: false, workspace: false };

/** The options for showing a part: it loads afresh the first time after the archive changed. */
function freshness(part) {
  const reload = stale[part];
  stale[part] = false;
  return { reload };
}

function render() {
  const state = current();
  const isSearch = state.item !== null;
  byId("browse").hidden = isSearch;
  byId("workspace").hidden = !isSearch;
  byId("filters").hidden = isSearch && !filtersInSearch;
  byId("toggle-filters").ariaExpanded = filtersInSearch;
  fill(byId("filters-title"), isSearch ? "Filter the matches" : "Filters");
  fill(byId("result-chips"), isSearch && chips(state.where));
  fill(byId("grid-chips"), !isSearch && chips(state.where));
  if (isSearch) showWorkspace(state, freshness("workspace"));
  else showGrid((gridFilters = state.where), freshness("grid"));
  if (!byId("filters").hidden) showFilters(state.where, freshness("filters"));
}

function reload() {
  forgetThumbnails();
  forgetStacks();
  forgetResults();
  for (const part of Object.keys(stale)) stale[part] = true;
  render();
}

const toArchive = () => visit({ where: gridFilters });

byId("to-archive").addEventListener("click", toArchive);
byId("show-help").addEventListener("click", () => byId("help").showModal());
byId("toggle-filters").addEventListener("click", () => {
  filtersInSearch = !filtersInSearch;
  render();
});
addEventListener("keydown", (event) => {
  if (isTyping(event)) return;
  if (event.key === "?") byId("help").showModal();
  if (event.key !== "Escape" || current().item === null) return;
  if (current().match) change({ match: null });
  else toArchive();
});
addEventListener("popstate", render);
listenForFiles();
watchArchive(reload);
render();
