// Runs the search that the address describes, and shows its options, its notes and its outcome.

import { change, current, visit } from "./address.js";
import { post } from "./api.js";
import { button, byId, el, fill, icon, notice } from "./dom.js";
import { highlight, showMarks, showMatches } from "./matches.js";
import { Recent } from "./recent.js";
import { count, problemOf } from "./words.js";

const [MORE, MOST] = [24, 500];
const [panel, otherPatients, onePer] = ["results", "other-patients", "one-per"].map(byId);
const answers = new Recent(30);
let search = null; // {key, stack, body, controller} of the search that is shown or awaited.
let matches = [];
let ctWindow = null;

function bodyOf({ item, box, scan, run, like, unlike, where, own, per, k }) {
  const options = { other_patients: own ? false : null, one_per: per === "none" ? null : per };
  return { query: { item, box, scan, run }, like, unlike, where, k, ...options };
}

function send({ stack: { files }, body }, options) {
  return post(files ? "files/search" : "search", { body, files, ...options });
}

export function forgetResults() {
  answers.clear();
  if (search) search.key = null;
}

export async function showResults(state, stack) {
  highlight(state.match);
  showMarks(state, ctWindow);
  onePer.value = state.per;
  const body = bodyOf(state);
  const key = JSON.stringify([state.files, body]);
  if (key === search?.key) return;
  search?.controller.abort();
  const isNewQuery =
    stack !== search?.stack || JSON.stringify(body.query) !== JSON.stringify(search.body.query);
  const isLonger = body.k > search?.body.k;
  const mine = (search = { key, stack, body, controller: new AbortController() });
  fill(byId("results-title"), `Matches for ${queryInWords(state, stack)}`);
  panel.ariaBusy = true;
  if (isNewQuery) show([], [], notice("waiting", "Searching"));
  try {
    const answer =
      answers.get(key) ?? (await (await send(mine, { signal: mine.controller.signal })).json());
    if (mine !== search) return;
    answers.set(key, answer);
    showAnswer(answer, state, stack);
  } catch (error) {
    if (mine !== search) return;
    show([], [], failure(error, state, stack));
  }
  if (!isLonger) byId("results-body").scrollTop = 0;
  panel.ariaBusy = false;
}

/** Give the thumbnails that are in Hounsfield units this window. */
export function showInWindow(window) {
  if (JSON.stringify(window) === JSON.stringify(ctWindow)) return;
  ctWindow = window;
  showMatches(matches, window);
  showMarks(current(), window);
}

function queryInWords({ item, box, scan, run }, stack) {
  const isScan = stack.slices.length > 1;
  const slice = `slice ${stack.placeOf(item) + 1}`;
  if (box) return isScan ? `the box on ${slice}` : "the box";
  if (!scan) return isScan ? slice : stack.tiled ? "the tile" : "the image";
  if (!run) return stack.tiled ? "the whole slide" : "the whole scan";
  return `slices ${stack
    .placesOf(run)
    .map((place) => place + 1)
    .join(" to ")}`;
}

function show(found, notes, ending) {
  matches = found;
  showMatches(matches, ctWindow);
  fill(
    byId("notes"),
    notes.map((note) => el("p.note", {}, icon("info"), el("span", {}, note))),
  );
  fill(byId("results-end"), ending);
  fill(byId("announcer"), matches.length > 0 && count(matches.length, "match", "matches"));
  byId("save").disabled = !matches.length;
}

function showAnswer(answer, state, stack) {
  const isUnknown = !state.own && !answer.other_patients;
  Object.assign(otherPatients, { checked: answer.other_patients, disabled: isUnknown });
  const unknown = "The query's patient is not known, so a match may be of the same patient.";
  const notes = [...(isUnknown ? [unknown] : []), ...(stack.notes ?? []), ...answer.notes];
  const wider = [
    answer.other_patients && button("Include this patient", () => change({ own: true })),
    state.where.length > 0 && button("Clear the filters", () => change({ where: [] })),
  ];
  const n = answer.matches.length;
  let ending = n < MOST && button("Show more", () => change({ k: Math.min(n + MORE, MOST) }));
  if (!n) {
    const whose = answer.other_patients ? "of another patient" : "besides the query";
    const text = state.where.length
      ? `No image ${whose} passes the filters.`
      : `The archive has no such image ${whose}.`;
    ending = notice("search", "No matches", text, wider);
  } else if (n < state.k) {
    const isGrouped = state.per !== "none" && !state.scan;
    const all = isGrouped && button("Show every image", () => change({ per: "none" }));
    ending = [
      el("p.faint", {}, `There are no more matches${isGrouped ? ` at one per ${state.per}` : ""}.`),
      all,
    ];
  }
  show(answer.matches, notes, ending);
}

function failure(error, state, stack) {
  if (error.kind === "no_regions") {
    const whole = button("Search by the whole image", () => visit({ ...state, box: null }));
    return notice("box", problemOf(error), error.message, whole);
  }
  const retry = button("Try again", () => {
    forgetResults();
    showResults(state, stack);
  });
  const isMarked = state.like.length + state.unlike.length > 0;
  const unmark = isMarked && button("Clear the marks", () => change({ like: [], unlike: [] }));
  return notice("warning", problemOf(error), error.message, retry, unmark);
}

otherPatients.addEventListener("change", () => change({ own: !otherPatients.checked }));
onePer.addEventListener("change", () => change({ per: onePer.value }));

byId("save").addEventListener("click", async () => {
  try {
    const table = await (await send(search, { parameters: { format: "csv" } })).blob();
    const href = URL.createObjectURL(table);
    el("a", { href, download: "matches.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    const text = `The matches were not saved. ${error.message}`;
    byId("notes").append(el("p.note", { role: "alert" }, icon("warning"), el("span", {}, text)));
  }
});
