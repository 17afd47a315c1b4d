// An instance's history: what happened and when, and what it printed.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/live.js";
import { count, day, length, moment, second } from "../lib/words.js";
import { card, choice, note } from "./bits.js";
import { longText } from "./value.js";

const KEPT = 1_000;
const PAGE = 100;
const TONES = {
  step: "done",
  wait: "waiting",
  message: "running",
  child: "running",
  resumed: "running",
  attempt: "waiting",
  late: "waiting",
  undo: "failed",
  cancel: "failed",
  stopped: "stopped",
};
const FILTERS = {
  All: null,
  Steps: ["step", "attempt", "undo", "late"],
  Waits: ["wait"],
  Messages: ["message"],
};

const isPrinted = ({ kind }) => kind === "output" || kind === "log";

export class History {
  #entries = [];
  #startedAt;
  #filter = "All";
  #shown = PAGE;

  async load({ id, createdAt }) {
    // A name can be used again once its instance has been deleted.
    if (createdAt !== this.#startedAt) this.#entries = [];
    this.#startedAt = createdAt;
    // The end is always numbered last, so its number goes to any entry that comes late.
    const settled = this.#entries.slice(0, -1);
    const { history } = await get("instances/-/history", { id, after: settled.at(-1)?.n });
    this.#entries = [...settled, ...history].slice(-KEPT);
  }

  timelineCard(instance) {
    const kinds = FILTERS[this.#filter];
    const all = this.#entries.filter((entry) => !isPrinted(entry));
    const rows = all
      .map((entry, index) => [entry, all[index - 1]])
      .filter(([{ kind }]) => kinds?.includes(kind) ?? true);
    const shown = rows.slice(-this.#shown).reverse();
    const options = Object.keys(FILTERS).map((name) => [name, name]);
    const more = () => redraw((this.#shown += PAGE));
    const dropped = this.#entries.at(-1)?.n - this.#entries.length;
    return card(
      "Timeline",
      h(
        "span.aside",
        choice("Show", options, this.#filter, (name) => redraw((this.#filter = name))),
      ),
      shown.length
        ? h(
            "ol.timeline",
            shown.map(([entry, before]) => row(entry, before, instance)),
          )
        : note("None so far."),
      rows.length > shown.length
        ? h("button.fold", { onclick: more }, "Show earlier entries")
        : dropped > 0 && note(`${count(dropped)} earlier entries are no longer kept.`),
    );
  }

  outputCard() {
    const line = ({ n, at, text }) =>
      h(
        "div",
        { "data-key": n },
        h("time", { title: moment(at) }, second(at)),
        h("span", longText("Output", text)),
      );
    const printed = this.#entries.filter(isPrinted);
    return card(
      "Output",
      null,
      printed.length
        ? h("div.output", { tabindex: 0 }, h("div", printed.map(line)))
        : note("What it prints or logs will show here."),
    );
  }
}

function row({ n, at, kind, text }, before, instance) {
  const gapMs = before ? at - before.at : 0;
  return h(
    "li",
    { "data-key": n, class: kind === "ended" ? instance.status : TONES[kind] },
    h(
      "time",
      { title: moment(at) },
      day(at) === day(Date.now()) ? second(at) : [day(at), " ", second(at)],
    ),
    h("span.kind", kind),
    h("span.text", longText("Entry", text)),
    h("span.hint", gapMs > 0 && `+${length(gapMs)}`),
  );
}
