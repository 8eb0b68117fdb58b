// What is on the screen is a view: a collection, a search, and perhaps an open document.
// Views are kept with the token, and the browser's history holds only their names. So signing out forgets them all.

export const BLANK = { query: "", plain: false, mode: "semantic", filters: [], sort: "", like: null, fold: true, offset: 0, facets: [] };
const KEPT = 200; // views

const stored = () => JSON.parse(sessionStorage.views ?? "[]");
const start = (collection) => ({ collection, search: BLANK, atStart: true, open: null });
let current, changed;

export const view = () => current;

export function follow(collections, onchange) {
  changed = onchange;
  window.onpopstate = () => {
    const known = stored().find(({ name, collection }) => name === history.state && collections.includes(collection));
    current = known ?? start(collections[0]);
    changed();
  };
  window.onpopstate();
}

export function go(changes) {
  current = { ...current, ...changes, name: Math.random() };
  sessionStorage.views = JSON.stringify([...stored().slice(1 - KEPT), current]);
  history.pushState(current.name, "");
  changed();
}

export const startAgain = (collection) => go(start(collection));
export const refine = (changes) => go({ search: { ...current.search, offset: 0, ...changes }, atStart: false, open: null });

// A filter is {field, test, value}, where a test is "is", "not" or "has"; or {field, test: "range", value, to}.
export const isSame = (one, other) => one.field === other.field && one.test === other.test && one.value === other.value;
export const dropFilter = (filter) => refine({ filters: current.search.filters.filter((each) => !isSame(each, filter)) });

export function addFilter(filter) {
  const gives = (each) => each.field === filter.field && (each.value === filter.value || (each.test === "range" && filter.test === "range"));
  refine({ filters: [...current.search.filters.filter((each) => !gives(each)), filter] });
}

export function signOut(reason = "") {
  sessionStorage.clear();
  if (reason) sessionStorage.refusal = reason;
  document.body.replaceChildren();
  location.replace("/ui");
}
