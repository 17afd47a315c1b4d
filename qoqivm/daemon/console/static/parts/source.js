// Source as the daemon's highlighter coloured it, with remarks under some of its lines.
//
// Of a long file only the parts around those lines are drawn, and the reader opens the rest.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/live.js";
import { count } from "../lib/words.js";
import { longText } from "./value.js";

const PART_LINES = 200;
const LONGEST_LINE = 2_000;

function coloured(pieces, number) {
  const text = pieces.map(([, piece]) => piece).join("");
  if (text.length > LONGEST_LINE) return longText(`Line ${number}`, text);
  return pieces.map(([kind, piece]) =>
    kind === "plain" ? piece : h("span", { class: kind }, piece),
  );
}

export class SourceView {
  #opened = new Set();
  #scrolledTo;

  /** A mark is { line, tone, remark?, isCurrent? }. */
  draw(file, lines, marks) {
    const marksAt = Map.groupBy(marks, (mark) => mark.line);
    const near = marks.flatMap(({ line }) => [line - 30, line + 30]);
    const wanted = new Set([1, ...near].map((line) => Math.floor((line - 1) / PART_LINES)));
    const last = lines.length - (lines.at(-1).length ? 0 : 1);
    const isOpen = (part) => wanted.has(part) || this.#opened.has(`${part} ${file}`);
    const rows = [];
    for (let part = 0; part * PART_LINES < last; part++) {
      const [from, to] = [part * PART_LINES + 1, Math.min((part + 1) * PART_LINES, last)];
      if (isOpen(part)) {
        for (let n = from; n <= to; n++) rows.push(row(n, lines[n - 1], marksAt.get(n) ?? []));
      } else if (isOpen(part - 1) || isOpen(part + 1)) {
        const onclick = () => redraw(this.#opened.add(`${part} ${file}`));
        rows.push(h("button.fold", { onclick }, `Show lines ${count(from)} to ${count(to)}`));
      }
    }
    return h(
      "div.source",
      { tabindex: 0, role: "group", "aria-label": file, "data-key": file },
      h("div.lines", rows),
    );
  }

  /** Bring the current line into view when it changes; in between, the scrolling is the reader's. */
  reveal() {
    const line = document.querySelector(".source [aria-current]");
    const box = line?.closest(".source");
    const place = line && `${line.dataset.key} ${box.dataset.key}`;
    if (line && place !== this.#scrolledTo) {
      const marked = [...box.querySelectorAll(".marked")];
      const top = marked[0].offsetTop;
      const bottom = marked.at(-1).offsetTop + marked.at(-1).offsetHeight;
      const middle = bottom - top < box.clientHeight * 0.9 ? (top + bottom) / 2 : line.offsetTop;
      box.scrollTop = middle - box.clientHeight / 2;
    }
    this.#scrolledTo = place;
  }
}

function row(number, pieces, marks) {
  const current = marks.find((mark) => mark.isCurrent);
  const indent = pieces[0]?.[1].match(/^[ \t]{0,24}/)[0];
  return h(
    "div.line",
    {
      "data-key": number,
      class: marks.length > 0 && `marked ${(current ?? marks[0]).tone}`,
      "aria-current": current && "step",
    },
    h("span.gutter", number),
    h("code", coloured(pieces, number)),
    marks.map(({ remark }) => remark && h("div.remark", h("span", indent), remark)),
  );
}
