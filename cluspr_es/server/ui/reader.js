// The open document. A long one comes a page at a time, and its matches are stepped through across the pages.

import { ask, download, mayWrite, remove } from "./api.js";
import { $, $$, button, fill, form, isolated, link, make } from "./dom.js";
import { showResults } from "./results.js";
import { BLANK, go, refine, view } from "./state.js";
import { day, fieldName, marked, number, paragraphs, passage, plain } from "./text.js";
import { attempt, cancel, inBackground } from "./waiting.js";

const FEW = 8; // values of a header, past which the rest is folded
let shown = null; // the service's answer
let at = -1; // the current mark

export async function showDocument() {
  $("#document").hidden = view().open === null;
  if (view().open !== null) return turnTo(null);
  cancel($("#sheet"));
  fill($("#sheet"));
}

// With no page, the one with the best passage. `mark` counts from the end if it is negative.
async function turnTo(page, mark) {
  const { open: id, search } = view();
  const focused = document.activeElement;
  if (page === null) for (const part of ["#actions", "#place"]) fill($(part));
  shown = null;
  $("#sheet").focus();
  const again = () => button("Try again", () => turnTo(page, mark));
  const answer = await attempt($("#sheet"), "Opening", (signal) => ask("document", { id, search, page }, signal), again);
  if (!answer) return;
  shown = answer;
  fill($("#sheet"), passage("h2", { id: "title" }, plain(answer.title).trim() ? answer.title : [[id, ""]]), headers(answer), pager(answer),
    make("div", { id: "text" }, paragraphs(answer.text)), pager(answer)).scrollTop = 0;
  showActions(answer);
  $("#caption").textContent = $("#title").textContent;
  select(page === null ? stopFrom(answer.best) : mark < 0 ? stops().length + mark : mark);
  if ($("#stepper").contains(focused)) focused.focus();
}

const marks = (kind = "") => $$(`#text mark${kind}:not(.continued)`);

// Related words are stepped through only on a page that has none of the query's own.
const stops = () => (marks(".own").length ? marks(".own") : marks());

function stopFrom(mark) {
  const later = new Set(mark === null ? [] : marks().slice(mark));
  const first = stops().findIndex((each) => later.has(each));
  return first < 0 && later.size ? stops().length - 1 : first;
}

function select(mark) {
  const all = stops();
  at = all[mark] ? mark : -1;
  $("#text .current")?.classList.remove("current");
  all[at]?.classList.add("current");
  const [box, sheet] = [all[at]?.getBoundingClientRect(), $("#sheet").getBoundingClientRect()];
  if (box && (box.top < sheet.top || box.bottom > sheet.bottom - 40)) all[at].scrollIntoView({ block: "center" });
  $("#stepper").hidden = !all.length && shown.next === null;
  const place = at < 0 ? `${all.length} matches` : `Match ${number(at + 1)} of ${number(all.length)}`;
  $("#place").textContent = shown.pages > 1 ? `${place} on page ${number(shown.page + 1)}` : place;
}

// Past the last match comes the first again.
function step(by) {
  if (!shown) return;
  const [count, page] = [stops().length, by > 0 ? shown.next : shown.previous];
  if (at + by >= 0 && at + by < count) select(at + by);
  else if (page === null) select(by > 0 ? 0 : count - 1);
  else turnTo(page, by > 0 ? 0 : -1);
}

function headers({ id, fields, more_fields }) {
  const others = [...more_fields, { name: "id", values: [[[id, ""]]] }];
  const list = (rows) => make("dl", {}, rows.map(({ name, values }) => [make("dt", {}, isolated(fieldName(name))), make("dd", {}, header(values))]));
  return [fields.length > 0 && list(fields), make("details", {}, make("summary", {}, "Details"), list(others))];
}

function header(values) {
  const hasMark = (pieces) => pieces.some(([, kind]) => kind);
  const listed = (some) => some.map((pieces, place) => [place > 0 && ", ", isolated(hasMark(pieces) ? marked(pieces) : day(plain(pieces), true))]);
  const isShown = (pieces, place) => place < FEW || hasMark(pieces);
  const rest = values.filter((pieces, place) => !isShown(pieces, place));
  return [listed(values.filter(isShown)), rest.length > 0 && make("details", {}, make("summary", {}, `and ${number(rest.length)} more`), listed(rest))];
}

function pager({ page, pages }) {
  const box = make("input", { type: "number", min: 1, max: pages, value: page + 1, required: true, ariaLabel: "Page" });
  return pages > 1 && form(() => turnTo(box.value - 1), { className: "row pager" },
    button("Earlier", () => turnTo(page - 1), { disabled: page === 0 }), box, `of ${number(pages)}`,
    button("Later", () => turnTo(page + 1), { disabled: page === pages - 1 }));
}

function showActions({ id, title, original, thread }) {
  const anew = { ...BLANK, mode: view().search.mode };
  const conversation = { ...anew, filters: [{ field: "thread", test: "has", value: thread }], sort: "date:asc", fold: false };
  async function erase() {
    if (!confirm(`Delete “${plain(title).slice(0, 200) || id}” from ${view().collection}, for everyone?`)) return;
    if (!(await inBackground("Deleting", (signal) => remove(id, signal).then(() => true)))) return;
    go({ open: null });
    showResults(true);
  }
  fill($("#actions"),
    link("Similar", () => refine({ ...anew, like: id })),
    thread && link("Conversation", () => refine(conversation)),
    original && link("Download original", () => inBackground("Downloading", (signal) => download("original", { id }, original, signal)), { title: original }),
    mayWrite() && link("Delete", erase));
}

$("#sheet").onscroll = ({ target }) => ($("#caption").hidden = target.scrollTop < 80);
$("#back").onclick = () => go({ open: null });
$("#next-match").onclick = () => step(1);
$("#previous-match").onclick = () => step(-1);
