// Signing in, the header, and drawing each view.

import { begin, session } from "./api.js";
import "./builder.js";
import { $, $$, byKey, fill, make } from "./dom.js";
import "./keys.js";
import { showDocument } from "./reader.js";
import { showResults } from "./results.js";
import { follow, refine, signOut, startAgain, view } from "./state.js";

const modes = $("#search").elements.mode;
let wasOpen = null;

async function draw() {
  const { collection, search, open } = view();
  const [focused, before] = [document.activeElement, wasOpen];
  wasOpen = open;
  $("#collection").value = collection;
  $("#user").textContent = [...new Set([session.user, session.collections.find(({ name }) => name === collection).role])].join(", ");
  [$("#query").value, modes.value] = [search.query, search.mode];
  document.body.classList.toggle("reading", open !== null);
  await Promise.all([showResults(), showDocument()]);
  for (const hit of $$(".hit")) hit.classList.toggle("open", hit.dataset.key === `row ${view().open}`);
  if (view().open === null && (document.activeElement === document.body || !document.activeElement.checkVisibility())) {
    const places = [focused.dataset.key && byKey(focused.dataset.key), focused.id && focused, byKey(`hit ${before}`), $("#summary"), byKey("close")];
    places.find((place) => place && place.checkVisibility({ visibilityProperty: true }))?.focus();
  }
}

async function enter() {
  try {
    if (sessionStorage.token) await begin();
  } catch (error) {
    if (!sessionStorage.token) return; // it was refused, and the page is loading again
    $("#refusal").textContent = error.message;
  }
  $("#unlock").hidden = Boolean(session.user);
  if (!session.user) return $("#token").focus();
  for (const part of $$(".signed-in")) part.hidden = false;
  const names = session.collections.map(({ name }) => name);
  fill($("#collection"), names.map((name) => make("option", {}, name)));
  $("#query").focus();
  follow(names, draw);
}

function search() {
  const query = $("#query").value;
  refine({ query, mode: modes.value, plain: view().search.plain && query === view().search.query });
}

$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value.trim();
  $("#token").value = "";
  enter();
};
$("#search").onsubmit = (event) => {
  event.preventDefault();
  search();
};
$("#modes").onchange = () => $("#query").value.trim() && search();
$("#collection").onchange = ({ target }) => startAgain(target.value);
$("#home").onclick = () => view() && startAgain(view().collection);
$("#sign-out").onclick = () => signOut();
$("#show-filters").onclick = ({ target }) => {
  const isShown = (target.ariaExpanded = document.body.classList.toggle("filtering"));
  (isShown ? $("#filters input, #filters select") : target)?.focus();
};
for (const opener of $$("[data-opens]")) opener.onclick = () => $(`#${opener.dataset.opens}`).showModal();
for (const closer of $$("[data-closes]")) closer.onclick = () => closer.closest("dialog").close();
window.onpageshow = ({ persisted }) => persisted && location.reload();

$("#refusal").textContent = sessionStorage.refusal ?? "";
sessionStorage.removeItem("refusal");
enter();
