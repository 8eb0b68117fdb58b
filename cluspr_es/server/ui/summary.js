// How much a search found. If nothing, what emptied it and what to try.

import { filterName } from "./chips.js";
import { $, fill, isolated, link, make } from "./dom.js";
import { addFilter, dropFilter, refine, view } from "./state.js";
import { counted, number } from "./text.js";

const line = (...parts) => make("p", {}, parts);
const aside = (...parts) => make("p", { className: "soft" }, parts);
const between = (items, joint) => items.flatMap((item, at) => [at > 0 && joint, item]);

export function showSummary(answer) {
  const { documents, total, hits } = answer;
  if (!documents) return fill($("#summary"), line("The collection is empty. Add to it with ", make("code", {}, "cluspr index"), "."));
  if (view().atStart) return fill($("#summary"), line(make("b", {}, counted(documents, "document")), ". ", link("List them all", () => refine({}))));
  fill($("#summary"), total || hits.length ? [counts(answer), spelling(answer), routing(answer)] : emptiness(answer));
}

function counts({ total, related, added, words, like }) {
  if (like !== null) return line("The documents most like ", make("b", {}, isolated(like)), ".");
  const own = make("b", { id: "total" }, counted(total, "document"));
  if (!related) return line(own);
  return [
    line(own, total === 1 ? " has " : " have ", words.length === 1 ? ["“", isolated(words[0]), "”"] : "words of yours", "."),
    aside(
      make("span", { id: "related" }, `${number(related)} more`),
      related === 1 ? " has" : " have",
      added.length ? [" only related words: ", between(added.map((word) => isolated(word)), ", ")] : " only a like meaning",
      ". ",
      link("Leave those out", () => refine({ mode: "lexical" })),
    ),
  ];
}

function spelling({ unknown, suggestion }) {
  const offer = suggestion && [" Did you mean ", link(isolated(suggestion), () => refine({ query: suggestion })), "?"];
  return (unknown.length > 0 || offer) && line(unknown.length > 0 && ["No document has: ", isolated(unknown.join(", ")), "."], offer);
}

function routing({ topics, searched }) {
  const links = searched.map((id) => link(isolated(topics[id]), () => addFilter({ field: "_topic", test: "is", value: String(id) })));
  const heading = make("summary", {}, "The topics of these words");
  return links.length > 0 && make("details", { className: "soft", id: "routing" }, heading, between(links, " · "));
}

function emptiness(answer) {
  const { query, filters, mode, plain, sort } = view().search;
  const name = /^[^\s"]*?([\p{L}\p{N}]+)@\S+$/u.exec(query)?.[1];
  const tips = [
    ...filters.map((filter) => link(["Remove the filter ", isolated(filterName(filter))], () => dropFilter(filter))),
    name && link(["Search for a part of the address: ", isolated(name)], () => refine({ query: name })),
    !plain && /[^\p{L}\p{M}\p{N}\s]|\b(AND|NOT)\b/u.test(query) && link("Search for any of the words", () => refine({ plain: true })),
    /^\p{L}{3,}$/u.test(query) && [
      link("Allow other spellings", () => refine({ query: `${query}~`, plain: false })),
      link("Find it within longer words", () => refine({ query: `*${query}*`, plain: false })),
    ],
    query && (mode === "lexical" || sort) && link("Find related words too", () => refine({ mode: "semantic", sort: "" })),
    link("Read the help", () => $("#help").showModal()),
  ];
  const list = make("ul", { ariaLabel: "What to try" }, tips.flat().filter(Boolean).map((tip) => make("li", {}, tip)));
  return [line(make("b", {}, "No hits. "), answer.why_empty), spelling(answer), list];
}
