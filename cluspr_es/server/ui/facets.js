// The panel of filters: a block for each field, with its commonest values or with a range.

import { valueName } from "./chips.js";
import { $, button, fill, form, link, make } from "./dom.js";
import { addFilter, dropFilter, go, isSame, view } from "./state.js";
import { counted, fieldName, number } from "./text.js";

const FEW = 6;
const expanded = new Set();

export function showFacets({ facets, fields, total }) {
  const others = fields.filter(({ name }) => !facets.some((facet) => facet.name === name));
  const options = others.map(({ name }) => make("option", { value: name }, fieldName(name)));
  const chooser = make("select", { ariaLabel: "Filter by another field", key: "another", onchange: ({ target }) => open(target.value) },
    make("option", { value: "" }, "Filter by another field…"), options);
  const close = button(`Show ${counted(total, "document")}`, () => $("#show-filters").click(), { className: "primary", key: "close" });
  fill($("#filters"), close, facets.map(block), others.length > 0 && chooser);
}

function open(field) {
  const { search } = view();
  go({ search: { ...search, facets: [...search.facets, field] } });
}

function block(facet) {
  const { name, kind, buckets } = facet;
  const heading = make("h2", {}, fieldName(name));
  return make("div", { className: "facet", role: "group", ariaLabel: fieldName(name), key: `facet ${name}` }, heading,
    buckets.length > 0 && values(facet),
    kind === "text" ? name !== "_topic" && (facet.left_out > 0 || buckets.length > FEW || !buckets.length) && finder(name) : range(facet));
}

function values(facet) {
  const { name, buckets, left_out } = facet;
  const { filters } = view().search;
  const isChosen = (value) => filters.some((each) => isSame(each, { field: name, test: "is", value }));
  const listed = buckets.filter(({ value }, at) => expanded.has(name) || at < FEW || isChosen(value));
  const place = make("div");
  function toggle() {
    if (!expanded.delete(name)) expanded.add(name);
    const next = values(facet);
    place.replaceWith(next);
    next.querySelector(".link").focus();
  }
  return fill(place,
    make("ul", {}, listed.map((bucket) => row(name, bucket, isChosen(bucket.value)))),
    expanded.has(name) && left_out > 0 && make("p", { className: "soft" }, `and ${number(left_out)} rarer`),
    buckets.length > FEW && link(expanded.has(name) ? "Fewer" : "More", toggle));
}

function row(field, { value, count }, checked) {
  const [filter, name] = [{ field, test: "is", value }, valueName(field, value).slice(0, 300)];
  const box = make("input", { type: "checkbox", checked, key: `is ${field} ${value}`, onchange: () => (checked ? dropFilter : addFilter)(filter) });
  const label = make("label", { title: name }, box, make("bdi", { className: "cut" }, name), make("span", { className: "count" }, number(count)));
  const leave = button("−", () => addFilter({ ...filter, test: "not" }), { className: "bare", title: "Leave out", ariaLabel: `Leave out ${name}` });
  return make("li", { className: "row" }, label, leave);
}

function finder(field) {
  const box = make("input", { ariaLabel: `${fieldName(field)} has`, placeholder: "Has the word…", required: true, dir: "auto", key: `has ${field}` });
  return form(() => addFilter({ field, test: "has", value: box.value.trim() }), { className: "row" }, box, make("button", {}, "Find"));
}

function range({ name: field, kind }) {
  const given = view().search.filters.find((each) => each.field === field && each.test === "range");
  const [low, high] = ["value", "to"].map((end) =>
    make("input", { type: kind, step: kind === "number" ? "any" : "1", max: kind === "date" ? "9999-12-31" : "", value: given?.[end] ?? "", key: `${end} ${field}` }));
  const [first, last] = kind === "date" ? ["Since", "Until"] : ["Least", "Most"];
  function apply() {
    if (low.value || high.value) addFilter({ field, test: "range", value: low.value, to: high.value });
    else if (given) dropFilter(given);
  }
  return form(apply, {}, make("label", {}, first, low), make("label", {}, last, high), make("button", { key: `apply ${field}` }, "Apply"));
}
