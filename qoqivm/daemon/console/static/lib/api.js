// The daemon's public API, as a signed-in browser calls it.

import { parse } from "./json.js";

const KEY = "qoqivm.session";
const PATIENCE_MS = 20_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The daemon or its store is not there just now. The status 0 is for no answer at all. */
  get isAway() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

const noAnswer = () => new Refusal(0, "the daemon does not answer");

// A browser drops "." and ".." from a path, so names go in the query, with "-" in their place.
function request(method, path, query, { headers: more, ...options }) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = {
    "Qoqivm-Session": localStorage.getItem(KEY) ?? "",
    "Content-Type": "application/json",
    ...more,
  };
  return fetch(`api/${path}${given.size ? `?${given}` : ""}`, {
    method,
    headers,
    cache: "no-store",
    ...options,
  });
}

async function call(method, path, query = {}, options = {}) {
  let response, text;
  try {
    response = await request(method, path, query, {
      ...options,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw noAnswer();
  }
  // What is not JSON comes from a proxy that has nothing behind it.
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) throw noAnswer();
  if (!response.ok) throw new Refusal(response.status, parse(text).message);
  return parse(text);
}

export const get = (path, query) => call("GET", path, query);
export const post = (path, query, body) => call("POST", path, query, { body });
export const remove = (path, query) => call("DELETE", path, query);

/** Call `changed` at each event of one instance, until the stream ends or `signal` ends it. */
export async function watch(id, changed, signal) {
  try {
    // EventSource cannot send a header. Any event only means "look again", so none is parsed.
    const response = await request("GET", "events", { id }, { signal });
    const reader = response.body.getReader();
    while (response.ok && !(await reader.read()).done) changed();
  } catch {
    // The next look at the daemon says what is wrong.
  }
}

export async function signIn(code) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(code)}` };
  localStorage.setItem(KEY, (await call("POST", "session", {}, { headers })).key);
}

export async function signOut() {
  await remove("session");
  localStorage.removeItem(KEY);
}
