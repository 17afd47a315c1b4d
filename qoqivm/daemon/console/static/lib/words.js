// Numbers, times and addresses as the console spells them.

import { roughly } from "./json.js";

export const STATUSES = ["stopped", "running", "waiting", "done", "failed"];

export const isAlive = (instance) => !["done", "failed"].includes(instance.status);

export const count = (n) => n.toLocaleString("en");

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const UNITS = [
  ["y", 31_557_600_000],
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1_000],
];

export function length(ms) {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ["ms", 1];
  return `${count(Math.round(ms / size))} ${unit}`;
}

// A timer may end further off than a Date reaches, or than a number is exact.
const dateOf = (ms) => new Date(roughly(ms));

export function relative(ms) {
  const ahead = dateOf(ms) - Date.now();
  if (Number.isNaN(ahead)) return "in the far future";
  if (Math.abs(ahead) < 1_500) return "just now";
  return ahead > 0 ? `in ${length(ahead)}` : `${length(-ahead)} ago`;
}

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (ms) => (Number.isNaN(+dateOf(ms)) ? "" : format.format(dateOf(ms)));
};

export const moment = formatter({ dateStyle: "medium", timeStyle: "long" });
export const day = formatter({ dateStyle: "medium" });
export const second = formatter({ timeStyle: "medium" });
export const minute = formatter({ timeStyle: "short" });
export const weekdayMinute = formatter({ weekday: "short", hour: "2-digit", minute: "2-digit" });

export const instanceLink = (id) => `#/instances/${encodeURIComponent(id)}`;

export const versionLink = (version) => `#/versions/${version}`;

export function listLink(filters) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value));
  return `#/instances${query.size ? `?${query}` : ""}`;
}
