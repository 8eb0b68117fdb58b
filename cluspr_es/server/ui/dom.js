// Making elements. Text from the collection only ever becomes text nodes.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

const present = (children) => children.flat(Infinity).filter(Boolean);

// `style` holds custom properties. `key` names a control, so that it has the focus again after a redraw.
export function make(tag, { key, style = {}, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(style)) element.style.setProperty(`--${name}`, value);
  if (key) element.dataset.key = key;
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of present(children)) element.append(child);
  return element;
}

export const button = (text, onclick, properties) => make("button", { type: "button", onclick, ...properties }, text);
export const link = (text, onclick, properties) => button(text, onclick, { className: "link", ...properties });
export const isolated = (...text) => make("bdi", {}, text);
export const byKey = (key) => $$("[data-key]").find((element) => element.dataset.key === key);

export function form(onsubmit, properties, ...children) {
  const element = make("form", { autocomplete: "off", ...properties }, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return element;
}
