// A form made from the JSON Schema of a declared type.
//
// An editor is { node, read }. `read` gives JSON as text, so that no integer passes through a
// float; or undefined for "left out"; or it throws a Misfit that names the field.

import { fill, h } from "../lib/dom.js";
import { arrayOf, objectOf, quote } from "../lib/json.js";
import { choice, icon } from "./bits.js";
import { Misfit } from "./dialog.js";
import { scalarEditor, scalarOf } from "./scalars.js";

const DEEPEST = 12; // a type that must hold itself would unfold for ever

export const labelled = (name, hint, control) =>
  h(
    control.matches("input, select, textarea") ? "label.field" : "div.field",
    h("span.label", name, h("span.hint", hint)),
    control,
  );

/** The form for a whole value, which can also be written as JSON. */
export function valueForm(name, schema) {
  const form = editor(schema, { path: "", name, defs: schema.$defs, depth: 0 });
  const json = editor({}, { path: "", name: `${name} as JSON` });
  const [switches, slot] = [h("span"), h("div")];
  let shown;

  function show(chosen) {
    shown = chosen;
    fill(slot, shown.node);
    fill(
      switches,
      choice(
        "Write it as",
        [
          [form, "Form"],
          [json, "JSON"],
        ],
        shown,
        switchTo,
      ),
    );
  }

  function switchTo(chosen) {
    try {
      if (chosen === json && shown === form) json.node.value = form.read();
    } catch (error) {
      if (!(error instanceof Misfit)) throw error; // a form half filled in has no JSON yet
    }
    show(chosen);
    slot.querySelector("input, select, textarea, button")?.focus();
  }

  show(form);
  const head = h("div.label", name, h("span.hint", schema.title), switches);
  return { node: h("div.value-form", head, slot), read: () => shown.read() };
}

const resolve = (schema, { defs }) =>
  schema.$ref ? defs[decodeURIComponent(schema.$ref.replace("#/$defs/", ""))] : schema;

const inside = (place, step) => {
  const path = `${place.path}${step}`.replace(/^\./, "");
  return { path, name: path, defs: place.defs, depth: place.depth + 1 };
};

/** `place.unset` is { text, label } for a value that may be left unset: what is sent and said then. */
function editor(given, place) {
  const schema = place.depth > DEEPEST ? {} : resolve(given, place);
  if (schema.anyOf?.[1].type === "null") {
    return editor(schema.anyOf[0], {
      ...place,
      unset: place.unset ?? { text: "null", label: "null" },
    });
  }
  if (schema.type === "null")
    return { node: h("p.hint", "Nothing to fill in."), read: () => "null" };
  if (scalarOf(schema)) return scalarEditor(schema, place);
  if (schema.oneOf) return variants(schema.oneOf, place);
  if (place.unset) return unsettable(schema, place);
  if (schema.properties) return record(schema, place);
  if (schema.prefixItems) return tuple(schema.prefixItems, place);
  return schema.items ? array(schema.items, place) : dict(schema.additionalProperties, place);
}

function record({ properties, required }, place) {
  const fields = Object.entries(properties).map(([name, schema]) => {
    const unset = required.includes(name) ? undefined : { label: "leave out" };
    const { node, read } = editor(schema, { ...inside(place, `.${name}`), unset });
    const hint = [resolve(schema, place).title, unset && " · optional"];
    return { name, read, node: labelled(name, hint, node) };
  });
  return {
    node: h(
      "div.group",
      fields.length ? fields.map((field) => field.node) : h("p.hint", "Nothing to fill in."),
    ),
    read: () => objectOf(fields.map((field) => [field.name, field.read()])),
  };
}

function tuple(schemas, place) {
  const parts = schemas.map((schema, index) => editor(schema, inside(place, `[${index}]`)));
  const nodes = parts.map((part, index) =>
    labelled(String(index), resolve(schemas[index], place).title, part.node),
  );
  return { node: h("div.group", nodes), read: () => arrayOf(parts.map((part) => part.read())) };
}

function variants(cases, place) {
  const slot = h("div");
  let held;
  const onchange = () => {
    const { title, properties } = cases[select.selectedIndex - 1] ?? {};
    held = properties && editor(properties[title], inside(place, `.${title}`));
    fill(slot, held?.node);
  };
  const options = [place.unset?.label ?? "choose…", ...cases.map((each) => each.title)];
  const select = h(
    "select",
    { "aria-label": place.name, onchange },
    options.map((text) => h("option", text)),
  );

  function read() {
    if (select.selectedIndex)
      return held ? objectOf([[select.value, held.read()]]) : quote(select.value);
    if (place.unset) return place.unset.text;
    throw new Misfit(`${place.name}: choose one`, select);
  }
  return { node: h("div.stack", select, slot), read };
}

function unsettable(schema, place) {
  const slot = h("div");
  let held;
  const onchange = () => {
    held = box.checked && editor(schema, { ...place, unset: undefined });
    fill(slot, held && held.node);
  };
  const box = h("input", { type: "checkbox", "aria-label": `Set ${place.name}`, onchange });
  return {
    node: h("div.stack", h("label.check", box, "Set a value"), slot),
    read: () => (held ? held.read() : place.unset.text),
  };
}

/** Items that can be added and removed. `make(index)` gives the editor of a new one. */
function items(place, make, join) {
  const [editors, list] = [new Set(), h("div.stack")];
  let made = 0;

  function onclick() {
    const item = make(made++);
    const remove = () => {
      editors.delete(item);
      row.remove();
      add.focus();
    };
    const row = h(
      "div.item",
      item.node,
      h("button.tool", { type: "button", "aria-label": "Remove", onclick: remove }, icon("close")),
    );
    editors.add(item);
    list.append(row);
    row.querySelector("input, select, textarea, button").focus();
  }
  const add = h(
    "button.small",
    { type: "button", "aria-label": `Add to ${place.name}`, onclick },
    icon("plus"),
    "Add",
  );
  return {
    node: h("div.stack", list, add),
    read: () => join([...editors].map((item) => item.read())),
  };
}

const array = (schema, place) =>
  items(place, (index) => editor(schema, inside(place, `[${index}]`)), arrayOf);

function dict(schema, place) {
  function entry(index) {
    const key = editor({ type: "string" }, inside(place, `[${index}].key`));
    const value = editor(schema, inside(place, `[${index}].value`));
    return {
      node: h(
        "div.group",
        labelled("key", "String", key.node),
        labelled("value", resolve(schema, place).title, value.node),
      ),
      read: () => [key.node.value, value.read()],
    };
  }
  function join(entries) {
    if (new Map(entries).size < entries.length)
      throw new Misfit(`${place.name}: a key is there twice`);
    return objectOf(entries);
  }
  return items(place, entry, join);
}
