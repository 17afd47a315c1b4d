// JSON in which no number is ever rounded.
//
// On the way in, a number that JavaScript would spell differently is kept as its text. On the way
// out, everything is put together as text, and so never is a number at all.

export const isExact = "rawJSON" in JSON;

export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );

/** For a number that is only compared or drawn, such as a time. */
export const roughly = (number) => Number(number.rawJSON ?? number);

export const quote = (text) => JSON.stringify(text);

/** On one line if it is short, or else indented. */
export function pretty(value) {
  const flat = JSON.stringify(value);
  if (flat.length > 44) return JSON.stringify(value, null, 2);
  return JSON.stringify(value, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
}

/** The text of an object, from its keys and the texts of their values. Undefined is left out. */
export function objectOf(entries) {
  const given = entries.filter(([, text]) => text !== undefined);
  return `{${given.map(([key, text]) => `${quote(key)}: ${text}`).join(", ")}}`;
}

export const arrayOf = (texts) => `[${texts.join(", ")}]`;

export const body = (texts) => objectOf(Object.entries(texts));
