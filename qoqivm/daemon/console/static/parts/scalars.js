// The editors of values that are typed into one box. A reader gives JSON text, or undefined if
// what was typed does not fit; nothing is guessed, so "1,200" is refused.

import { h } from "../lib/dom.js";
import { quote } from "../lib/json.js";
import { Misfit } from "./dialog.js";

function readInt(typed) {
  if (!/^[-+]?\d+(_\d+)*$/.test(typed)) return undefined;
  const n = BigInt(typed.replaceAll("_", ""));
  return BigInt.asIntN(64, n) === n ? String(n) : undefined;
}

function readFloat(typed) {
  if (["NaN", "+Inf", "-Inf"].includes(typed)) return quote(typed);
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(typed) || !Number.isFinite(+typed))
    return undefined;
  return Object.is(+typed, -0) ? "-0.0" : String(+typed).replace(/^-?\d+$/, "$&.0");
}

function readJson(typed) {
  try {
    JSON.parse(typed);
    return typed;
  } catch {
    return undefined;
  }
}

const filled = (typed) => (typed ? quote(typed) : undefined);

const line = (attributes) =>
  h("input", { autocomplete: "off", spellcheck: "false", ...attributes });

function text(attributes) {
  // Enter sends the form, as from any other box. With Shift it begins a line.
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return h("textarea", { rows: 1, onkeydown, ...attributes });
}

const code = (attributes) => h("textarea.code", { rows: 4, spellcheck: "false", ...attributes });

const truth = ({ placeholder, ...attributes }) =>
  h(
    "select",
    attributes,
    h("option", { value: "" }, placeholder),
    h("option", "true"),
    h("option", "false"),
  );

const INT = {
  control: line,
  read: readInt,
  example: "",
  wanted: "a whole number of at most 64 bits",
};
const FLOAT = { control: line, read: readFloat, example: "", wanted: "a number, such as 2.5" };
const BOOL = { control: truth, read: readJson, example: "choose…", wanted: "true or false" };
const STRING = { control: text, read: quote, example: "", keepsSpaces: true };
const DURATION = {
  control: line,
  read: filled,
  example: "90s, 1h30m, 2 days",
  wanted: "a length of time",
};
const DATE = { control: line, read: filled, example: "2030-01-31T09:00:00Z", wanted: "a date" };
const JSON_TEXT = { control: code, read: readJson, example: "JSON", wanted: "well-formed JSON" };

export function scalarOf(schema) {
  if (schema.anyOf) return FLOAT;
  if (schema.type === "string") return schema.format ? DATE : schema.examples ? DURATION : STRING;
  if (!schema.type && !schema.oneOf) return JSON_TEXT;
  return { integer: INT, boolean: BOOL }[schema.type];
}

export function scalarEditor(schema, { name, unset }) {
  const scalar = scalarOf(schema);
  const node = scalar.control({ "aria-label": name, placeholder: unset?.label ?? scalar.example });

  function read() {
    const typed = scalar.keepsSpaces ? node.value : node.value.trim();
    if (unset && !typed) return unset.text;
    const json = scalar.read(typed);
    if (json !== undefined) return json;
    throw new Misfit(
      `${name}: expected ${scalar.wanted}${typed && `, got ${quote(typed.slice(0, 60))}`}`,
      node,
    );
  }
  return { node, read };
}
