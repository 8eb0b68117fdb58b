// Running the view's search, and laying out its answer.

import { ask, download } from "./api.js";
import { showChips } from "./chips.js";
import { $, $$, button, fill, make } from "./dom.js";
import { showFacets } from "./facets.js";
import { showHistogram } from "./histogram.js";
import { hitRow } from "./hits.js";
import { refine, view } from "./state.js";
import { showSummary } from "./summary.js";
import { fieldName, number } from "./text.js";
import { showMap } from "./topics.js";
import { attempt, cancel, inBackground } from "./waiting.js";

const SIZE = 20;
let shown = null; // the view whose results are on the screen, or on their way

// Opening or closing a document leaves the results as they are.
function areCurrent() {
  const searchOf = ({ collection, search, atStart }) => JSON.stringify([collection, search, atStart]);
  return shown && shown.open !== view().open && searchOf(shown) === searchOf(view());
}

export async function showResults(again = false) {
  const stay = areCurrent() && !again;
  const { search, atStart } = (shown = view());
  if (stay) return;
  clear();
  const answer = await attempt($("#progress"), "Searching", (signal) => ask("search", { ...search, size: atStart ? 0 : SIZE }, signal), remedies);
  if (!answer) return $("#progress .failure") && showFailure();
  showChips(answer);
  showSummary(answer);
  showFacets(answer);
  showHistogram(answer.histogram);
  showTools(answer);
  fill($("#hits"), answer.hits.map(hitRow));
  showPages(answer);
  $("#search").elements.mode[2].disabled = !answer.has_model;
  $("#found").hidden = $("#filters").inert = false;
  if (atStart && answer.topics.length) showMap();
}

function clear() {
  cancel($("#map"));
  for (const part of ["#summary", "#hits", "#map"]) fill($(part));
  $("#found").hidden = $("#filters").inert = true;
  showChips();
}

// The filters have nothing to count, and on a phone they would cover the error.
function showFailure() {
  if (document.body.classList.contains("filtering")) $("#show-filters").click();
}

function remedies({ kind }) {
  if (kind !== "query_shard_exception" || view().search.plain || !view().search.query) return button("Try again", () => showResults(true));
  return [button("Search for just the words", () => refine({ plain: true })), button("Help", () => $("#help").showModal())];
}

function showTools({ hits, total, fields, order }) {
  const { search } = view();
  const ends = { date: ["oldest first", "newest first"], number: ["lowest first", "highest first"], text: ["A to Z", "Z to A"] };
  const sortable = [...fields.filter(({ kind }) => kind === "date"), { name: "title", kind: "text" }, ...fields.filter(({ kind }) => kind !== "date")];
  const options = sortable.flatMap(({ name, kind }) =>
    ["asc", "desc"].map((way, at) => make("option", { value: `${name}:${way}` }, `${fieldName(name)}, ${ends[kind][at]}`)));
  fill($("#sort"), make("option", { value: "" }, "Best match"), options).value = order;
  $("#fold").checked = search.fold;
  $("#tools").hidden = !hits.length;
  $("#exports").hidden = !total || search.like !== null;
}

function showPages({ hits, more }) {
  const { offset } = view().search;
  const turn = (text, by) => button(text, () => refine({ offset: Math.max(offset + by, 0) }));
  const place = hits.length > 0 && make("span", { className: "soft" }, `Hits ${number(offset + 1)}–${number(offset + hits.length)}`);
  fill($("#pages"), offset > 0 && turn("Previous", -SIZE), place, more && turn("Next", SIZE));
}

$("#sort").onchange = ({ target }) => refine({ sort: target.value });
$("#fold").onchange = ({ target }) => refine({ fold: target.checked });
for (const each of $$("#exports button")) {
  const { format } = each.dataset;
  each.onclick = () => inBackground("Exporting", (signal) => download("export", { search: view().search, format }, `${view().collection}.${format}`, signal));
}
