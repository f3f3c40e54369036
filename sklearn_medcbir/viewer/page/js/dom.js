// Building elements. A string always becomes a text node, so no name or label is ever markup.

export const byId = (id) => document.getElementById(id);

/** An element. `spec` is "tag.class.class"; an attribute "onclick" and its like is a listener. */
export function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

/** Replace an element's children. Lists are flattened, and what is falsy is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** As `fill`, but the focus passes to the new element that has the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** One of the symbols in index.html. */
export function icon(name) {
  return svg("svg", { class: "icon", "aria-hidden": true }, svg("use", { href: `#i-${name}` }));
}

export function button(label, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, label);
}

export function iconButton(name, label, onclick, attributes = {}) {
  const named = { "aria-label": label, title: label, ...attributes };
  return el("button.plain", { type: "button", onclick, ...named }, icon(name));
}

/** What stands in the place of content that is absent: why it is, and what can be done. */
export function notice(symbol, title, text, ...actions) {
  return el(
    "div.notice",
    { role: symbol === "warning" ? "alert" : "status" },
    symbol === "waiting" ? el("div.spinner") : icon(symbol),
    el("h3", {}, title),
    text && el("p", {}, text),
    el("div.actions", {}, actions),
  );
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Whether a key belongs to the browser or to a field, so that it is no shortcut of ours. */
export function isTyping(event) {
  const field = "input:not([type=checkbox], [type=range]), select, dialog *";
  return event.ctrlKey || event.metaKey || event.altKey || event.target.matches(field);
}
