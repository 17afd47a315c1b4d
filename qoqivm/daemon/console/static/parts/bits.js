// The small pieces that every page is made of.

import { Refusal } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capital, instanceLink, moment, relative, versionLink } from "../lib/words.js";

const TOAST_MS = 5_000;
const ICONS = {
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM10 6V2.5H2.5V10H6",
  dark: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  light:
    "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1",
  keys: "M1.5 4h13v8h-13zM4.5 6.7h.1M8 6.7h.1M11.5 6.7h.1M5 9.5h6",
  leave: "M6.5 2.5h-4v11h4M10.5 5l3 3-3 3M13.5 8H6",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));

export const badge = (tone, text = tone) => h("span.badge", { class: tone }, text);

export const when = (ms) => h("time", { title: moment(ms) }, relative(ms));

export const instanceName = (id) => h("a.name", { href: instanceLink(id) }, id);

export const versionName = (version) => h("a.mono", { href: versionLink(version) }, version);

export const heading = (title, ...beside) => h("div.heading", h("h1", title), beside);

export const card = (title, beside, ...content) =>
  h(
    "section.card",
    { "aria-label": title, "data-key": title },
    h("header", h("h2", title), beside),
    content,
  );

export const note = (...content) => h("p.note", content);

/** Says what is missing, and what to do about it. */
export const empty = (title, ...advice) => h("div.empty", h("h2", title), advice);

/** A head that ends in "#" is over numbers. Each row is [key, ...cells]. */
export function table(heads, rows) {
  const align = (column) => ({ class: heads[column].endsWith("#") && "number" });
  const head = (text, column) =>
    h("th", { scope: "col", ...align(column) }, text.replace(/#$/, ""));
  const row = ([key, ...cells]) =>
    h(
      "tr",
      { "data-key": key },
      cells.map((cell, column) => h("td", align(column), cell)),
    );
  return h(
    "div.scrolls",
    h("table", h("thead", h("tr", heads.map(head))), h("tbody", rows.map(row))),
  );
}

/** One of a few. Each option is [value, label]. */
export function choice(label, options, chosen, choose) {
  const button = ([value, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) },
      text,
    );
  return h("div.choice", { role: "group", "aria-label": label }, options.map(button));
}

export function copyButton(text, label = "Copy") {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied"));
  // Over plain http, a browser offers the clipboard to localhost alone.
  return (
    navigator.clipboard &&
    h(
      "button.tool",
      { type: "button", "aria-label": label, title: label, onclick: copy },
      icon("copy"),
    )
  );
}

export const command = (text) => h("div.command", h("code", text), copyButton(text));

export function toast(text) {
  const message = h("p", text);
  fill(document.getElementById("toast"), message);
  setTimeout(() => message.remove(), TOAST_MS);
}

/** The same action, but a refusal is told in a toast. */
export const reporting =
  (action) =>
  async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      toast(capital(error.message));
    }
  };
