// Text from the collection only ever becomes text nodes. The view lives in history.state, so no URL holds a query.

const $ = (selector) => document.querySelector(selector);
const form = $("#search");
let turn = 0; // an answer is shown only if nothing was asked after it

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function link(text, onclick) {
  return make("button", { type: "button", className: "link", dir: "auto", onclick }, text);
}

async function ask(name, request) {
  const response = await fetch(`/_ui/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${sessionStorage.token}`, "content-type": "application/json" },
    body: JSON.stringify(request),
  }).catch(() => Promise.reject(new Error("The service cannot be reached.")));
  const answer = await response.json();
  if (response.status === 401) sessionStorage.removeItem("token");
  if (!response.ok) throw new Error(response.status === 401 ? "The token is wrong." : answer.error.reason);
  return answer;
}

function marked({ snippet, highlights }) {
  const characters = Array.from(snippet); // offsets count code points
  const pieces = [];
  let at = 0;
  for (const [start, end, related] of highlights) {
    const word = characters.slice(start, end).join("");
    pieces.push(characters.slice(at, start).join(""), make("mark", related ? { className: "related" } : {}, word));
    at = end;
  }
  return [...pieces, characters.slice(at).join("")];
}

function showTopics({ collection, topics, results }) {
  const searched = results?.topics.searched ?? [];
  const items = topics.map((words, id) => {
    const chosen = searched.includes(id);
    const name = make("b", {}, `${id}${chosen ? " searched" : ""}`);
    return make("li", { className: chosen ? "searched" : "" }, name, " ", words.join(", "));
  });
  $("#collection").textContent = collection;
  $("#topics h2").textContent = `Topics: ${results ? `${searched.length} of ${items.length} searched` : items.length}`;
  $("#topics ul").replaceChildren(...items.sort((a, b) => b.className.length - a.className.length));
  $("#topics").hidden = false;
}

function showResults({ results, more, size, documents }, search) {
  const { hits, added, unknown, suggestion } = results;
  const summary = [hits.length ? `Hits ${search.offset + 1}–${search.offset + hits.length}.` : "No hits."];
  if (!documents) summary.push(" The collection is empty.");
  else if (unknown.length) summary.push(` No document has: ${unknown.join(", ")}.`);
  if (added.length) summary.push(` Related words: ${added.join(", ")}.`);
  if (suggestion) summary.push(" Did you mean ", link(suggestion, () => submit(suggestion)), "?");
  $("#summary").replaceChildren(...summary);
  $("#hits").replaceChildren(...hits.map((hit, at) => {
    const open = link(hit.title.slice(0, 300) || hit.id, () => {
      history.replaceState({ search, focus: `#hits li:nth-child(${at + 1}) button` }, "");
      go({ search, id: hit.id, focus: "#title" });
    });
    return make("li", {}, open, make("small", {}, hit.title && hit.id), make("p", { dir: "auto" }, ...marked(hit)));
  }));
  for (const [button, step, possible] of [["#previous", -size, search.offset > 0], ["#next", size, more]]) {
    $(button).hidden = !possible;
    $(button).onclick = () => go({ search: { ...search, offset: search.offset + step }, focus: "#summary" });
  }
  $("#results").hidden = false;
}

function showDocument({ id, title, text, fields }) {
  const rows = [["id", id], ...Object.entries(fields)].map(([name, value]) => [
    make("dt", {}, name),
    make("dd", { dir: "auto" }, typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  $("#title").textContent = title || id;
  $("#fields").replaceChildren(...rows.flat());
  $("#text").textContent = text;
  $("#document").hidden = false;
}

async function load({ search, id }) {
  if (!sessionStorage.token) return {};
  try {
    return { answer: await (id ? ask("document", { id }) : search ? ask("search", search) : ask("topics", {})) };
  } catch (error) {
    return { problem: error.message };
  }
}

async function render() {
  const mine = ++turn;
  const view = history.state ?? {};
  if (view.search) [$("#query").value, form.elements.mode.value] = [view.search.query, view.search.mode];
  const { answer, problem } = await load(view);
  if (mine !== turn) return;
  form.hidden = !sessionStorage.token;
  $("#unlock").hidden = !form.hidden;
  $("#error").textContent = problem ?? "";
  $("#results").hidden = $("#document").hidden = true;
  if (answer?.topics) showTopics(answer);
  if (answer?.results) showResults(answer, view.search);
  if (answer?.id) showDocument(answer);
  $(form.hidden ? "#token" : view.focus ?? "#query")?.focus();
}

function go(view) {
  history.pushState(view, "");
  render();
}

function submit(query, focus = "#query") {
  if (query.trim()) go({ search: { query, mode: form.elements.mode.value, offset: 0 }, focus });
}

$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value.trim();
  $("#token").value = "";
  render();
};
form.onsubmit = (event) => {
  event.preventDefault();
  submit($("#query").value);
};
$("fieldset").onchange = ({ target }) => submit($("#query").value, `input[value=${target.value}]`);
$("#back").onclick = () => history.back();
window.onpopstate = render;
render();
