// The filters: for each column its values with their counts, and a chip for each one in force.
// A filter is a text as the index takes it, such as "label=glioma" or "age>=50".

import { change, current } from "./address.js";
import { getJson } from "./api.js";
import { button, byId, el, fill, icon, refill } from "./dom.js";
import { columnName, number } from "./words.js";

const [FEW, MANY] = [8, 100];
const OPEN_AT_FIRST = 3;
let sections = null;
let shown = null;

const parts = (filter) => /^(.*?)([!<>]?=|[<>])(.*)$/s.exec(filter)?.slice(1) ?? [filter, "", ""];

function toggle(filter) {
  const { where } = current();
  change({
    where: where.includes(filter) ? where.filter((f) => f !== filter) : [...where, filter],
  });
}

/** Buttons that name the filters in force, and remove them. */
export function chips(where) {
  const all = where.map((filter) => {
    const [column, operator, value] = parts(filter);
    const sign = { "=": ":", ">=": " ≥", "<=": " ≤", "!=": " ≠" }[operator] ?? ` ${operator}`;
    const text = `${columnName(column)}${sign} ${value || "not known"}`;
    const attributes = { type: "button", "aria-label": `Remove the filter ${text}` };
    const onclick = () => toggle(filter);
    return el("button.chip", { ...attributes, onclick }, el("span", {}, text), icon("close"));
  });
  return [
    all,
    all.length > 1 && button("Clear all", () => change({ where: [] }), { class: "link" }),
  ];
}

export async function showFilters(where, { reload = false } = {}) {
  if (reload) sections = shown = null;
  if (shown === JSON.stringify(where)) return;
  shown = JSON.stringify(where);
  sections ??= getJson("columns").then(
    (columns) => {
      const made = columns.map((column, at) => new Section(column, at < OPEN_AT_FIRST));
      const none = el("p.faint", {}, "This archive has no labels or other columns to filter by.");
      fill(byId("columns"), made.length ? made.map((section) => section.element) : none);
      return made;
    },
    (error) => {
      fill(byId("columns"), el("p.faint", {}, error.message));
      return [];
    },
  );
  for (const section of await sections) section.load();
}

class Section {
  #limit = FEW;
  #asked = null;
  #values = el("div.values");
  #range = el("div.range", { hidden: "" });

  constructor(column, open) {
    this.column = column;
    const name = columnName(column);
    const oninput = () => this.load();
    this.finder = el("input", {
      ...{ type: "search", placeholder: "Find…", "aria-label": `Find in ${name}` },
      ...{ hidden: "", autocomplete: "off", spellcheck: false, oninput },
    });
    open ||= current().where.some((filter) => parts(filter)[0] === column);
    this.element = el(
      "details",
      { open: open ? "" : null, ontoggle: oninput },
      el("summary", {}, el("span", {}, name), icon("chevron")),
      this.#range,
      this.finder,
      this.#values,
    );
  }

  async load() {
    const { where } = current();
    // A column's counts ignore its own filters, so they say what ticking another value would add.
    const others = where.filter((filter) => parts(filter)[0] !== this.column);
    const parameters = { column: this.column, contains: this.finder.value, limit: this.#limit };
    const asked = JSON.stringify([where, parameters]);
    if (!this.element.open || asked === this.#asked) return;
    this.#asked = asked;
    const counts = await getJson("counts", { ...parameters, where: others }).catch((e) => e);
    if (asked !== this.#asked) return;
    if (counts instanceof Error) fill(this.#values, el("p.faint", {}, counts.message));
    else this.#show(counts, where);
  }

  #show({ values, n_values, range }, where) {
    const isRange = Boolean(range) && n_values > FEW && this.column !== "patient";
    this.#range.hidden = !isRange;
    this.finder.hidden = isRange || (n_values <= FEW && !this.finder.value);
    if (isRange) {
      refill(
        this.#range,
        this.#bound(">=", "from", range[0], where),
        "–",
        this.#bound("<=", "to", range[1], where),
      );
    }
    const more = () => {
      this.#limit = this.#limit === FEW ? MANY : FEW;
      this.load();
    };
    const rest = n_values - values.length;
    const label = this.#limit === FEW ? `${number(rest)} more` : "Fewer";
    refill(
      this.#values,
      values.map((value) => this.#row(value, where)),
      !values.length && el("p.faint", {}, "No such value"),
      n_values > FEW && button(label, more, { class: "link", "data-key": "more" }),
    );
  }

  #row({ value, count }, where) {
    const filter = `${this.column}=${value ?? ""}`;
    const box = el("input", {
      type: "checkbox",
      "data-key": filter,
      onchange: () => toggle(filter),
    });
    box.checked = where.includes(filter);
    const name = el(value === null ? "span.faint" : "span", { title: value }, value ?? "Not known");
    return el("label", {}, box, name, el("span.count", {}, number(count)));
  }

  #bound(operator, word, extreme, where) {
    const start = this.column + operator;
    const onchange = ({ target }) => {
      const kept = current().where.filter((filter) => !filter.startsWith(start));
      change({ where: target.value ? [...kept, start + target.value] : kept });
    };
    return el("input", {
      ...{ type: "number", step: "any", placeholder: extreme, "data-key": word, onchange },
      "aria-label": `${columnName(this.column)} ${word}`,
      value: where.find((filter) => filter.startsWith(start))?.slice(start.length),
    });
  }
}
