// Single keys, outside text boxes and dialogs.

import { $, $$ } from "./dom.js";
import { view } from "./state.js";

// With a document open, the next hit is opened in its place.
function stepHit(by) {
  const hits = $$(".hit .title").filter((each) => each.checkVisibility());
  const isReading = view().open !== null;
  const at = hits.findIndex((each) => (isReading ? each.dataset.key === `hit ${view().open}` : each === document.activeElement));
  const next = hits[Math.max(at + by, 0)];
  next?.focus();
  if (isReading) next?.click();
}

function toFilters() {
  if (!$("#filters").checkVisibility()) $("#show-filters").click();
  $("#filters").querySelector("input, select")?.focus();
}

const KEYS = {
  "/": () => $("#query").select(),
  j: () => stepHit(1),
  k: () => stepHit(-1),
  n: () => view().open !== null && $("#next-match").click(),
  p: () => view().open !== null && $("#previous-match").click(),
  f: toFilters,
  Escape: () => view().open !== null && $("#back").click(),
};

document.onkeydown = (event) => {
  const isTyping = event.target.matches("select, input:not([type=checkbox], [type=radio])");
  if (!view() || !Object.hasOwn(KEYS, event.key) || isTyping || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
