// What the dialogs of actions ask for, besides a declared value.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { quote } from "../lib/json.js";
import { command, empty } from "./bits.js";
import { showDialog } from "./dialog.js";
import { labelled, valueForm } from "./form.js";

export const box = (attributes = {}) =>
  h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
export const given = (input) => (input.value ? quote(input.value) : undefined);
export const named = (text) => h("strong.name", text);

export function check(text) {
  const input = h("input", { type: "checkbox" });
  return { node: h("label.check", input, text), read: () => String(input.checked) };
}

/** A choice among [name, schema] pairs, over the form for the one chosen. */
export function pick(label, valueName, schemas, first) {
  const slot = h("div");
  let form;
  const onchange = () => {
    form = valueForm(valueName, schemas[select.selectedIndex][1]);
    fill(slot, form.node);
  };
  const options = schemas.map(([name]) => h("option", { selected: name === first }, name));
  const select = h("select", { "aria-label": label, onchange }, options);
  onchange();
  return { select, chooser: labelled(label, "", select), slot, read: () => form.read() };
}

/** Gives nothing, and says why, if no flow is deployed. */
export async function pickFlow(first) {
  const { flows } = await get("flows");
  if (flows.length)
    return pick(
      "Flow",
      "Fields",
      flows.map((flow) => [flow.name, flow.fields]),
      first,
    );
  showDialog("No flow to start", empty("Deploy a program first", command("qoqivm deploy FILE.qi")));
}
