// Dialogs: one that shows something, and one that says what it will do and then does it.

import { Refusal } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { icon, toast } from "./bits.js";

/** What was typed does not fit its type. */
export class Misfit extends Error {
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}

export function showDialog(title, ...content) {
  document.querySelector("dialog")?.remove();
  const close = h(
    "button.tool",
    { "aria-label": "Close", onclick: () => dialog.close() },
    icon("close"),
  );
  const dialog = h("dialog", { "aria-label": title }, h("header", h("h2", title), close), content);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

addEventListener("hashchange", () => document.querySelector("dialog")?.close());

/** `act` gives the words for its success. If it is refused, the form stays as it was typed. */
export function confirm({ title, says, form, verb, isGrave, act }) {
  const problem = h("p.problem", { role: "alert" });
  const back = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  const submit = h("button", { class: isGrave ? "grave" : "primary" }, verb);

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    fill(problem);
    try {
      toast(await act());
      dialog.close();
      refresh();
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Misfit)) throw error;
      fill(
        problem,
        error.message,
        error.isAway && ". It may have been done all the same; trying again is safe.",
      );
      error.control?.focus();
    } finally {
      submit.ariaDisabled = null;
    }
  }

  const content = h("div.content", h("div.says", says), form);
  const dialog = showDialog(
    title,
    h("form", { onsubmit }, content, problem, h("footer", back, submit)),
  );
  // With nothing to fill in, a stray Enter must not do the deed.
  (content.querySelector("select, input, textarea") ?? back).focus();
}
