// The address holds the whole state of the page, so back, reload and a copy of it restore a search.
// All of it stands after the "#", which a browser sends to no server.
//
// A reference names what was found or marked: {item, box, run}, written "12", "12:0,0,64,64" or
// "12~10,14". A run is the first and the last item of a run of slices.

const DEFAULTS = {
  item: null, // The query, or null while browsing.
  check: null, // Tells the query from the item that has its id in another index.
  files: null, // Names dropped files. `item` then counts their slices.
  box: null,
  scan: false,
  run: null,
  like: [],
  unlike: [],
  where: [],
  own: false, // Whether the query's own patient may match.
  per: "series",
  k: 24,
  match: null, // The reference that is open beside the query.
};

const integer = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);

function integers(text, length) {
  const values = text?.split(",").map(integer);
  return values?.length === length && !values.includes(null) ? values : null;
}

export const writeReference = ({ item, box, run }) =>
  `${item}${box ? `:${box}` : ""}${run ? `~${run}` : ""}`;

function readReference(text) {
  const [, item, box, run] = /^(\d+)(?::([\d,]+))?(?:~([\d,]+))?$/.exec(text) ?? [];
  return item ? { item: integer(item), box: integers(box, 4), run: integers(run, 2) } : null;
}

export function current() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const references = (name) => fields.getAll(name).map(readReference).filter(Boolean);
  return {
    item: integer(fields.get("item")),
    check: fields.get("check"),
    files: fields.get("files"),
    box: integers(fields.get("box"), 4),
    scan: fields.has("scan"),
    run: integers(fields.get("run"), 2),
    like: references("like"),
    unlike: references("unlike"),
    where: fields.getAll("where"),
    own: fields.has("own"),
    per: fields.get("per") ?? DEFAULTS.per,
    k: integer(fields.get("k")) ?? DEFAULTS.k,
    match: references("match")[0] ?? null,
  };
}

/** The address of a state. What `state` does not give has its default. */
export function addressOf(state) {
  const fields = new URLSearchParams();
  for (const [name, standard] of Object.entries(DEFAULTS)) {
    const value = state[name] ?? standard;
    if (value === standard) continue;
    for (const one of Array.isArray(standard) ? value : [value]) {
      fields.append(name, one.item === undefined ? one : writeReference(one));
    }
  }
  return `#${String(fields).replaceAll("%2C", ",").replaceAll("%3A", ":").replaceAll("%7E", "~")}`;
}

/** Go to a state, as a new entry of the browser's history. */
export function visit(state) {
  const address = addressOf(state);
  if (address === addressOf(current())) return;
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const change = (changes) => visit({ ...current(), ...changes });

/** Search with another query. The filters and options stay, and the marks go. */
export function ask(item, query = {}) {
  const { files, where, own, per } = current();
  visit({ files, where, own, per, item: item.id, check: item.check, ...query });
}
