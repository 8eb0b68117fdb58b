// One hit: who and when, why it was found, and what was folded into it.

import { ask } from "./api.js";
import { button, fill, isolated, make } from "./dom.js";
import { go, view } from "./state.js";
import { day, fieldName, marked, number, passage } from "./text.js";
import { attempt } from "./waiting.js";

const UNFOLDED = 200; // hits

export function hitRow({ id, title, snippet, sender, date, about, reason, related, duplicates }) {
  const facts = [
    sender && make("bdi", { className: "sender cut" }, sender),
    date && make("time", { title: date }, day(date)),
    about.map(([field, value]) => make("span", { className: "cut" }, field && `${fieldName(field)}: `, isolated(day(value)))),
    related && make("span", { className: "tag" }, snippet.some(([, kind]) => kind) ? "Related words only" : "Like in meaning"),
  ];
  return make(
    "li",
    { className: "hit", key: `row ${id}` },
    button(isolated(marked(title)), () => go({ open: id }), { className: "link title", key: `hit ${id}` }),
    make("p", { className: "about" }, facts),
    passage("p", { className: "snippet" }, snippet),
    reason && make("p", { className: "reason" }, `${fieldName(reason.field)}: `, isolated(marked(reason.value))),
    duplicates.length > 0 && folded(duplicates),
  );
}

function folded(ids) {
  const place = make("div");
  const filters = [...view().search.filters, ...ids.slice(0, UNFOLDED).map((value) => ({ field: "id", test: "is", value }))];
  const request = { ...view().search, filters, fold: false, offset: 0, size: UNFOLDED, only_hits: true };
  async function ontoggle({ target }) {
    const answer = target.open && (await attempt(place, "Unfolding", (signal) => ask("search", request, signal)));
    if (answer) fill(place, make("ol", {}, answer.hits.map(hitRow)), ids.length > UNFOLDED && `These are the first ${UNFOLDED}.`);
  }
  return make("details", { ontoggle }, make("summary", {}, `${number(ids.length)} more like it or in its thread`), place);
}
