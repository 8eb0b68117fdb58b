// Showing text. The service sends it as pieces, each [text, kind], where a kind is "", "own" or "related".

import { make } from "./dom.js";

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

export const plain = (pieces) => pieces.map(([text]) => text).join("");
export const marked = (pieces) => pieces.map(([text, kind]) => (kind ? make("mark", { className: kind }, text) : text));

// By most of its words, since the first may be a name in another script. Null if it has none.
function direction(text) {
  if (!RIGHT_TO_LEFT.test(text)) return /\p{L}/u.test(text) ? "ltr" : null;
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= words.length ? "rtl" : "ltr";
}

export function passage(tag, properties, pieces) {
  return make(tag, { dir: direction(plain(pieces)) ?? "ltr", ...properties }, marked(pieces));
}

// A block for each run of lines that go the same way.
export function paragraphs(pieces) {
  const blocks = [];
  for (const line of lines(pieces)) {
    const dir = direction(plain(line)) ?? blocks.at(-1)?.dir ?? "ltr";
    if (dir !== blocks.at(-1)?.dir) blocks.push(make("p", { dir }));
    for (const node of marked(line)) blocks.at(-1).append(node);
  }
  for (const block of blocks) block.normalize();
  return blocks;
}

function lines(pieces) {
  const found = [[]];
  for (const [text, kind] of pieces) {
    for (const [at, part] of text.split(/(?<=\n)/).entries()) {
      found.at(-1).push([part, kind && at ? `${kind} continued` : kind]); // a phrase may run over a line's end
      if (part.endsWith("\n")) found.push([]);
    }
  }
  return found;
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const fieldName = (name) => (name === "_topic" ? "Topic" : name.replaceAll("_", " ").replace(/^./u, (first) => first.toUpperCase()));

const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

// By the document's own clock, as filters go. Anything but ISO 8601 stays as it is.
export function day(value, withTime = false) {
  const [, year, month, date, time, zone] = /^(\d{4})-(\d\d)(?:-(\d\d)(?:T(\d\d:\d\d)[\d:.]*(Z|[-+][\d:]+)?)?)?$/.exec(value) ?? [];
  if (!MONTHS[month - 1]) return value;
  const stated = [date && Number(date), MONTHS[month - 1], year].filter(Boolean).join(" ");
  return withTime && time ? `${stated}, ${time}${zone ? ` UTC${zone.replace(/^(Z|\+00:00)$/, "")}` : ""}` : stated;
}
