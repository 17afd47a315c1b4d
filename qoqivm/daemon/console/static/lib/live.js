// Keep the page in view up to date, and know whether the daemon is there.
//
// A page is { title, load(), view(data), watch?, everyMs?, drawn? }: `load` fetches and `view` makes
// elements. One load is under way at a time, and a tab that is hidden asks for nothing.

import { Refusal, watch } from "./api.js";

const EVERY_MS = 2_000;
const WHILE_AWAY_MS = 1_000;
const LEAST_REST_MS = 150;

let following = null;

/** `draw(data, refusal)` is given the last data that came, and why the last load failed if it did. */
export function follow(page, draw) {
  following?.stop();
  following = new Following(page, draw);
}

/** Load again now, as after an action. */
export const refresh = () => following.wake();

/** Draw the same data again, as after a choice of the reader's. */
export const redraw = () => following.draw();

document.addEventListener("visibilitychange", () => following?.wake());

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Following {
  #page;
  #draw;
  #data;
  #refusal;
  #stream;
  #stopped = false;

  constructor(page, draw) {
    this.#page = page;
    this.#draw = draw;
    this.#run();
  }

  draw() {
    if (!this.#stopped) this.#draw(this.#data, this.#refusal);
  }

  stop() {
    this.#stopped = true;
    this.#stream?.abort();
    this.wake();
  }

  async #run() {
    while (!this.#stopped) {
      const woken = new Promise((resolve) => (this.wake = resolve));
      if (document.hidden && this.#data) {
        this.#stream?.abort(); // a browser has only six connections for all its tabs
        await woken;
        continue;
      }
      const began = performance.now();
      await this.#load();
      // Resting as long as it took keeps a busy instance from making a busy daemon.
      await sleep(Math.min(Math.max(performance.now() - began, LEAST_REST_MS), EVERY_MS));
      const every = this.#refusal?.isAway ? WHILE_AWAY_MS : (this.#page.everyMs ?? EVERY_MS);
      await Promise.race([woken, sleep(every)]);
    }
  }

  async #load() {
    try {
      this.#data = await this.#page.load();
      this.#refusal = undefined;
      this.#listen();
      this.draw();
    } catch (error) {
      // A fault of the console's own must not leave an old page standing as if it were live.
      if (!(error instanceof Refusal)) reportError(error);
      this.#refusal = error;
      this.draw();
    }
  }

  async #listen() {
    if (!this.#page.watch || this.#stream || this.#stopped) return;
    this.#stream = new AbortController();
    await watch(this.#page.watch, () => this.wake(), this.#stream.signal);
    this.#stream = undefined;
  }
}
