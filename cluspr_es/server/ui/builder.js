// The form that writes a query for someone who does not know the syntax.

import { $ } from "./dom.js";
import { refine } from "./state.js";

const form = $("#builder form");

const words = (text) => text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const quoted = (text) => `"${text.replace(/["“”*?\\]/g, " ").trim()}"`;
const bare = (word) => (/^(AND|X?OR|NOT|O?NEAR\d*|ADJ\d*)$/.test(word) ? word.toLowerCase() : word);

// A word with punctuation in it, such as an address, is sought as a phrase.
function terms(text) {
  const typed = text.split(/[\s,;]+/).filter((each) => words(each).length);
  return typed.map((each) => (words(each)[0] === each ? bare(each) : quoted(each)));
}

function query() {
  const { all, phrase, any, none, start, rough, near, distance } = Object.fromEntries(new FormData(form));
  const group = (list, joint) => (list.length > 1 ? `(${list.join(joint)})` : list[0]);
  const required = [
    ...terms(all),
    words(phrase).length && quoted(phrase),
    group(terms(any), " OR "),
    ...words(start).map((word) => `${word}*`),
    ...words(rough).map((word) => `${word}~`),
    group(terms(near), ` NEAR/${Number(distance) || 1} `),
  ];
  return [...required.filter(Boolean).map((each) => `+${each}`), ...terms(none).map((each) => `-${each}`)].join(" ");
}

form.oninput = () => ($("#built").textContent = query());
form.onsubmit = (event) => {
  event.preventDefault();
  $("#builder").close();
  refine({ query: query(), plain: false });
};
