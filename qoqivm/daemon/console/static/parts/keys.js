// The keyboard's shortcuts, and the list of them.

import { h } from "../lib/dom.js";
import { startInstance } from "./actions.js";
import { showDialog } from "./dialog.js";

const go = (hash) => () => (location.hash = hash);

function search() {
  const box = document.querySelector("input[type=search]");
  if (box) box.select();
  else location.hash = "#/instances?prefix=";
}

function moveBy(step) {
  const rows = [...document.querySelectorAll("main tbody tr > :first-child a")];
  rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
}

const KEYS = new Map([
  ["o", ["Overview", go("#/")]],
  ["i", ["Instances", go("#/instances")]],
  ["v", ["Versions", go("#/versions")]],
  ["s", ["Schedules", go("#/schedules")]],
  ["/", ["Search by name", search]],
  ["j", ["Next row", () => moveBy(1)]],
  ["k", ["Previous row", () => moveBy(-1)]],
  ["n", ["Start a flow", () => startInstance()]],
  ["?", ["This list", showKeys]],
]);

export function showKeys() {
  const rows = [...KEYS].map(([key, [does]]) => [h("dt", h("kbd", key)), h("dd", does)]);
  showDialog("Keyboard shortcuts", h("dl.keys", rows));
}

addEventListener("keydown", (event) => {
  const isTaken =
    event.target.matches("input, textarea, select") || document.querySelector("dialog");
  if (isTaken || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(event.key)) return;
  event.preventDefault();
  KEYS.get(event.key)[1]();
});
