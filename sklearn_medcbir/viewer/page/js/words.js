// How numbers, items and columns are put into words.

export const number = (value) => value.toLocaleString("en");

export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

/** A pixel value, to about four figures. */
export const rounded = (value) =>
  Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3));

const COLUMNS = new Map([
  ["label", "Label"],
  ["patient", "Patient"],
  ["modality", "Modality"],
  ["body_part", "Body part"],
]);

export const columnName = (column) => COLUMNS.get(column) ?? column;

export const titleOf = (item) => item.labels.join(", ") || item.name;

/** What is known of an item besides its label and patient, as pairs of a name and a value. */
export function factsOf(item) {
  const builtIn = ["modality", "body_part"].map((column) => [columnName(column), item[column]]);
  return [...Object.entries(item.metadata), ...builtIn].filter(([, value]) => value);
}

const PROBLEMS = {
  stopped: "The viewer has stopped",
  token: "This page is locked",
  missing: "This is not in the archive",
  unreadable: "The file cannot be read",
  offline: "The archive is offline",
  changed: "The file has changed",
  no_pixels: "There is no picture",
  no_regions: "This archive cannot be searched by a box",
  too_large: "The files are too large",
  unavailable: "The index cannot be read just now",
};

/** A heading for an error. */
export const problemOf = (error) => PROBLEMS[error.kind] ?? "That did not work";
