// Recent activity as bars: for each stretch of time, how many started, beside how many ended.

import { h } from "../lib/dom.js";
import { count, minute, sum, weekdayMinute } from "../lib/words.js";

const SERIES = { started: "running", done: "done", failed: "failed" };
const LABELS = 6;

const percent = (share) => `${(share * 100).toFixed(3)}%`;

/** A round number, no less than `n`, whose half is whole. */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [2, 4, 6, 8, 10].map((each) => each * power).find((each) => each >= n);
}

export function chart({ now, bucket, activity }, spanMs) {
  const found = new Map(activity.map((each) => [each.at, each]));
  const size = spanMs / bucket;
  const buckets = Array.from({ length: size }, (_, index) => {
    const at = (Math.floor(now / bucket) - (size - 1 - index)) * bucket;
    return found.get(at) ?? { at, started: 0, done: 0, failed: 0 };
  });
  const top = ceiling(
    Math.max(...buckets.map((each) => Math.max(each.started, each.done + each.failed))),
  );
  const time = spanMs > 3_600_000 ? weekdayMinute : minute;

  const bar = (series, left, from, n) =>
    n > 0 &&
    h("rect", {
      class: SERIES[series],
      x: percent(left / size),
      width: percent(0.36 / size),
      y: percent(1 - (from + n) / top),
      height: percent(n / top),
      rx: 1,
    });
  const group = ({ at, started, done, failed }, index) =>
    h(
      "g",
      h(
        "title",
        `${time(at)}: ${count(started)} started, ${count(done)} done, ${count(failed)} failed`,
      ),
      h("rect.column", { x: percent(index / size), width: percent(1 / size), height: "100%" }),
      bar("started", index + 0.12, 0, started),
      bar("done", index + 0.52, 0, done),
      bar("failed", index + 0.52, done, failed),
    );
  const level = (share) => {
    const y = percent(1 - share);
    return [
      h("line", { x2: "100%", y1: y, y2: y }),
      h("text.level", { x: -8, y }, (top * share).toLocaleString("en", { notation: "compact" })),
    ];
  };
  const label = ({ at }, index) =>
    index % (size / LABELS) === Math.floor(size / LABELS / 2) &&
    h("text.moment", { x: percent((index + 0.5) / size), y: "100%", dy: 18 }, time(at));

  const totals = Object.keys(SERIES).map((series) => [
    series,
    sum(buckets.map((each) => each[series])),
  ]);
  return h(
    "figure.chart",
    h(
      "figcaption",
      totals.map(([series, n]) =>
        h("span", { class: SERIES[series] }, h("strong", count(n)), ` ${series}`),
      ),
    ),
    h(
      "svg",
      { role: "img", "aria-label": "Instances started and ended over time" },
      [0, 0.5, 1].map(level),
      buckets.map(group),
      buckets.map(label),
    ),
  );
}
