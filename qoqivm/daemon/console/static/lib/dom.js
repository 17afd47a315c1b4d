// Make elements, and bring a page up to date without disturbing its reader.
//
// Invariant: a string only ever becomes a text node, so nothing a user wrote can become markup.

const SVG = new Set(["svg", "g", "rect", "line", "path", "text", "title"]);
const EVENTS = ["onclick", "oninput", "onchange", "onkeydown", "onsubmit"];
// Control characters, and those that hide or reorder the text around them.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ufeff]/g;

export const visible = (text) =>
  text.replace(UNSEEN, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

/** h("a.button.primary", { href }, "text", nodes). What is null or false is left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { class: more, ...attributes } = parts[0]?.constructor === Object ? parts.shift() : {};
  if (more) classes.push(more);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (EVENTS.includes(name)) element[name] = value;
    else if (isThere(value)) element.setAttribute(name, value === true ? "" : value);
  }
  for (const node of nodes(parts)) element.append(node);
  return element;
}

const isThere = (it) => it !== null && it !== undefined && it !== false;

function nodes(parts) {
  const given = [parts].flat(Infinity).filter((part) => isThere(part) && part !== "");
  return given.map((part) => (part instanceof Node ? part : new Text(visible(String(part)))));
}

/** Put new content in place of the old. */
export const fill = (parent, ...content) => parent.replaceChildren(...nodes(content));

/** As `fill`, but nodes that can stay do, so focus, selection and scrolling are kept. */
export const patch = (parent, ...content) => patchChildren(parent, nodes(content));

// Nodes stand for the same thing if their tags and their data-key are the same.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = fresh.map((node) => patched(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patched(old, fresh) {
  if (!old) return fresh;
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const event of EVENTS) old[event] = fresh[event];
  patchChildren(old, [...fresh.childNodes]);
  return old;
}
