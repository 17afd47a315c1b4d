// What a version holds. A version is named by its hash and never changes, so it is fetched once.

import { get } from "./api.js";

const known = new Map();

async function once(path) {
  if (!known.has(path)) known.set(path, await get(path));
  return known.get(path);
}

export const sourcesOf = (version) => once(`versions/${encodeURIComponent(version)}`);

export const typesOf = (version) => once(`versions/${encodeURIComponent(version)}/types`);
