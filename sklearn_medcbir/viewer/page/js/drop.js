// Files and folders that are dropped onto the page, or chosen, become the query.

import { visit } from "./address.js";
import { button, byId, fill, notice } from "./dom.js";
import { openFiles } from "./stacks.js";
import { count, problemOf } from "./words.js";

const [target, dialog, input] = ["drop-target", "upload", "file-input"].map(byId);
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
let latest = null;

/** Show that `pending`, a promise of files, is being read. Then search with them. */
async function take(pending) {
  const close = (label) => button(label, () => dialog.close());
  latest = pending;
  fill(dialog, notice("waiting", "Reading", null, close("Cancel")));
  dialog.showModal();
  try {
    const files = await pending;
    if (!files.length) throw new Error("The folder holds no files.");
    fill(
      dialog,
      notice("waiting", `Reading ${count(files.length, "file")}`, null, close("Cancel")),
    );
    const { stack, name } = await openFiles(files);
    if (pending !== latest || !dialog.open) return;
    dialog.close();
    const n = stack.slices.length;
    visit({ files: name, item: Math.floor(n / 2), scan: n > 1 });
  } catch (error) {
    if (pending !== latest) return;
    fill(dialog, notice("warning", problemOf(error), error.message, close("Close")));
    dialog.querySelector("button").focus();
  }
}

/** The files at or under an entry, but for the hidden ones. */
async function filesOf(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((done, fail) => entry.file(done, fail))];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const entries = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!entries.length) return files;
    files.push(...(await Promise.all(entries.map(filesOf))).flat());
  }
}

export function listenForFiles() {
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    target.hidden = false;
  });
  target.addEventListener("dragleave", () => (target.hidden = true));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    target.hidden = true;
    const found = [...event.dataTransfer.items]
      .filter((item) => item.kind === "file")
      .map((item) =>
        item.webkitGetAsEntry()?.isDirectory ? filesOf(item.webkitGetAsEntry()) : item.getAsFile(),
      );
    take(Promise.all(found).then((files) => files.flat()));
  });
  byId("choose-files").addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    if (input.files.length) take(Promise.resolve([...input.files]));
    input.value = "";
  });
}
