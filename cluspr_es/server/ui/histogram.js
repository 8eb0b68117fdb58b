// The matches by year, month or day. A click narrows to a bar's period, which is then shown more finely.

import { $, button, fill, make } from "./dom.js";
import { addFilter } from "./state.js";
import { counted, day, fieldName } from "./text.js";

const GAP = 6; // empty periods, past which they are not drawn
const LABELLED = 12; // bars

// A period is written 2026, 2026-03 or 2026-03-15.
function startOf(period, later = 0) {
  const start = new Date(period);
  const unit = { 4: "UTCFullYear", 7: "UTCMonth", 10: "UTCDate" }[period.length];
  start[`set${unit}`](start[`get${unit}`]() + later);
  return start;
}

const written = (moment, length = 10) => new Date(moment).toISOString().slice(0, length);

// A long run of empty periods is one gap, with no value, so that a stray date does not squeeze the others.
function withGaps(buckets) {
  return buckets.flatMap((bucket, at) => {
    const following = Array.from({ length: GAP + 1 }, (_, later) => written(startOf(bucket.value, later + 1), bucket.value.length));
    const empty = at + 1 < buckets.length ? following.indexOf(buckets[at + 1].value) : 0;
    return [bucket, ...(empty < 0 ? [{}] : following.slice(0, empty).map((value) => ({ value })))];
  });
}

export function showHistogram(histogram) {
  if (!histogram) return fill($("#histogram"));
  const { field, buckets } = histogram;
  const highest = Math.max(...buckets.map(({ count }) => count));
  const periods = withGaps(buckets);
  const bars = periods.map(({ value, count }, at) => {
    if (!count) return make("span", {}, !value && "…");
    const name = `${day(value)}: ${counted(count, "document")}`;
    const narrow = () => addFilter({ field, test: "range", value: written(startOf(value)), to: written(startOf(value, 1) - 1) });
    const label = periods.length <= LABELLED && make("small", {}, day(value).split(" ")[0]);
    const style = { share: `${(100 * count) / highest}%` };
    return button(label, narrow, { className: "bare", title: name, ariaLabel: name, tabIndex: at ? -1 : 0, style });
  });
  const unit = { 4: "year", 7: "month", 10: "day" }[buckets[0].value.length];
  const axis = [day(buckets[0].value), `${fieldName(field)}, by ${unit}`, day(buckets.at(-1).value)];
  fill($("#histogram"),
    make("div", { className: "bars", role: "toolbar", ariaLabel: axis[1], onkeydown: move }, bars),
    make("div", { className: "row spread" }, axis.map((text) => make("small", {}, text))));
}

function move({ key, target, currentTarget }) {
  const bars = [...currentTarget.querySelectorAll("button")];
  bars[bars.indexOf(target) + { ArrowLeft: -1, ArrowRight: 1 }[key]]?.focus();
}
