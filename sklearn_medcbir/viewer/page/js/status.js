// The archive's name and state, which the page asks for again every few seconds.

import { getJson } from "./api.js";
import { byId, el, fill, icon } from "./dom.js";
import { count } from "./words.js";

const POLL_MS = 5000;

/** What /api/info last said. */
export const archive = {};

/** Call `onChange` whenever the page should load its content again. */
export async function watchArchive(onChange) {
  let shown, banners;
  async function poll() {
    let problem = null;
    try {
      Object.assign(archive, await getJson("info"));
      document.title = `${archive.name} · medcbir`;
      fill(byId("archive-name"), archive.name);
      fill(byId("archive-size"), count(archive.n_items, "image"));
    } catch (error) {
      problem = error;
    }
    const messages = messagesFor(problem);
    if (String(messages) !== banners) fill(byId("banners"), messages.map(banner));
    banners = String(messages);
    // A running update changes the index all the time. The page follows once it has ended.
    const version = String([archive.finished && archive.revision, archive.offline]);
    if (!problem && shown !== undefined && version !== shown) onChange();
    shown = problem ? null : version;
  }
  await poll();
  setInterval(() => document.hidden || poll(), POLL_MS);
  addEventListener("focus", poll);
}

function messagesFor(problem) {
  if (problem) return [["The viewer is not connected.", problem.message]];
  return [
    archive.offline && [
      "The archive is offline.",
      "A folder of its images is out of reach, so those cannot be shown. Connect its drive or share.",
    ],
    !archive.finished && [
      "The index is being updated, or its update was stopped.",
      "Some images may be missing from the matches.",
    ],
  ].filter(Boolean);
}

const banner = ([title, text]) =>
  el("p.banner", {}, icon("warning"), el("span", {}, el("strong", {}, title), ` ${text}`));
