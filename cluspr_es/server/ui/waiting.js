// One piece of work at a time in a place: a busy state, and then its result or its error.

import { $, button, fill, make } from "./dom.js";

const running = new WeakMap();

export const cancel = (place) => running.get(place)?.abort();

// `work` gets a signal. Its result is returned, unless it failed or other work has taken the place.
export async function attempt(place, doing, work, remedies = () => []) {
  cancel(place);
  const own = new AbortController();
  running.set(place, own);
  const stop = button("Cancel", () => own.abort(new Error("Cancelled.")));
  fill(place, make("div", { className: "busy row", role: "status" }, `${doing}…`, stop));
  try {
    const result = await work(own.signal);
    own.signal.throwIfAborted();
    fill(place);
    return result;
  } catch (error) {
    if (error.name === "AbortError" || running.get(place) !== own) return;
    const className = error.message.includes("\n") ? "problem pointing" : "problem";
    const message = make("p", { className, role: "alert" }, error.message);
    fill(place, make("div", { className: "failure" }, message, make("div", { className: "row wrap" }, remedies(error))));
  }
}

// For work beside what is on the screen, such as a download.
export const inBackground = (doing, work) => attempt($("#notice"), doing, work, () => button("Close", () => fill($("#notice"))));
