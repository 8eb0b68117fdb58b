// The map of the topics. A click lists a topic's documents, the most typical first.

import { ask } from "./api.js";
import { $, button, fill, isolated, make } from "./dom.js";
import { addFilter } from "./state.js";
import { counted, number } from "./text.js";
import { attempt } from "./waiting.js";

function circle({ topic, label, left, top, size, hue }) {
  const choose = () => addFilter({ field: "_topic", test: "is", value: String(topic.id) });
  const title = `${topic.abstract.join(", ")}: ${counted(topic.documents, "document")}`;
  const words = [label.map((word) => isolated(word)), make("small", {}, number(topic.documents))];
  return make("li", { style: { left: `${left}px`, top: `${top}px`, size: `${size}px`, hue } }, button(words, choose, { title }));
}

export async function showMap() {
  const map = await attempt($("#map"), "Drawing the topics", (signal) => ask("topics", {}, signal));
  if (!map) return;
  const circles = map.circles.toSorted((one, other) => other.topic.documents - one.topic.documents).map(circle);
  fill($("#map"),
    make("h2", {}, counted(circles.length, "topic")),
    make("p", { className: "soft" }, "Each has its words and its number of documents. Choose one to read them."),
    make("ul", { style: { width: `${map.width}px`, height: `${map.height}px` } }, circles));
}
