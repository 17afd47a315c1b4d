// Values of any size: cut short on the page, and whole in a dialog, a part at a time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { count } from "../lib/words.js";
import { copyButton, note, reporting } from "./bits.js";
import { showDialog } from "./dialog.js";

const SHOWN_CHARACTERS = 600;
const SHOWN_LINES = 14;
const PART_CHARACTERS = 50_000;
const FETCHED_CHARACTERS = 32_000_000;

const boundary = (text, at) => (text.codePointAt(at - 1) > 0xffff ? at + 1 : at);

export function cut(text, characters) {
  return text.length > characters ? `${text.slice(0, boundary(text, characters))}…` : text;
}

/** Whether the daemon cut this value short. */
export const isCut = (value) => value.endsWith("…");

/** The instance again, with as much of each cut value as one answer should hold. */
export function inFull({ id, tasks, steps, undos }) {
  const held = tasks
    .flatMap((task) => task.calls)
    .flatMap((call) => [...call.variables.map((it) => it.value), ...call.stack]);
  const values = [...held, ...steps.flatMap((step) => step.arguments), ...undos];
  const shares = Math.max(values.filter((value) => value.includes("…")).length, 1);
  return get("instances/-", { id, width: Math.ceil(FETCHED_CHARACTERS / shares) });
}

export function showWhole(title, text, caveat) {
  const pre = h("pre.whole", { tabindex: 0 });
  const more = h("button", { onclick: showPart }, "Show more");
  const url = URL.createObjectURL(new Blob([text]));
  let shown = 0;

  function showPart() {
    const end = boundary(text, shown + PART_CHARACTERS);
    pre.append(h("span", text.slice(shown, end)));
    shown = end;
    more.hidden = shown >= text.length;
  }
  showPart();
  const download = h("a.button", { href: url, download: "value.txt" }, "Download");
  const footer = h(
    "footer",
    h("span.hint", `${count(text.length)} characters`),
    copyButton(text),
    more,
    download,
  );
  const dialog = showDialog(title, pre, caveat && note(caveat), footer);
  dialog.classList.add("wide");
  dialog.addEventListener("close", () => URL.revokeObjectURL(url));
}

export const seeAll = (show) => h("button.link", { onclick: reporting(show) }, "See all");

export function longText(title, text) {
  const start = cut(text, SHOWN_CHARACTERS).split("\n", SHOWN_LINES).join("\n");
  return start === text ? text : [start, " ", seeAll(() => showWhole(title, text))];
}

export const json = (title, value) => h("pre.value", longText(title, pretty(value)));
