// The filters in use, each of which a click removes.

import { $, button, fill, link, make } from "./dom.js";
import { dropFilter, refine, view } from "./state.js";
import { day, fieldName } from "./text.js";

let topics = [];

export const valueName = (field, value) => (field === "_topic" ? topics[value] ?? value : value);

export function filterName({ field, test, value, to }) {
  if (field === "thread" && test === "has") return "One conversation";
  if (test !== "range") return `${fieldName(field)}${{ is: ":", not: " is not", has: " has" }[test]} ${valueName(field, value)}`;
  return `${fieldName(field)}: ${value && to ? `${day(value)} to ${day(to)}` : value ? `from ${day(value)}` : `up to ${day(to)}`}`;
}

function chip(name, remove) {
  const parts = [make("span", { className: "cut" }, name), "×"];
  return make("li", {}, button(parts, remove, { className: "chip", title: name, ariaLabel: `Remove: ${name}` }));
}

export function showChips(answer) {
  const { filters, like, plain } = view().search;
  topics = answer?.topics ?? topics;
  const chips = [
    like !== null && chip(`Like: ${answer?.like || like}`, () => refine({ like: null })),
    plain && chip("Just the words, no syntax", () => refine({ plain: false })),
    ...filters.map((filter) => chip(filterName(filter), () => dropFilter(filter))),
  ].filter(Boolean);
  fill($("#chips"), chips, chips.length > 1 && make("li", {}, link("Clear all", () => refine({ filters: [], like: null }))));
}
