// Repeats a load, one at a time.

import { app, messageOf } from './app.js';

/** @typedef {() => Promise<number | void>} Load It may return the least milliseconds until the next. */

/** A slow load is repeated less often, to keep the server busy for a tenth of the time. */
const restFactor = 9;

/** In milliseconds. With the rest before a load, figures that are 3 s old are known to be. */
const patience = 1500;

export class Poll {
  /** Why the last load failed, if it did. */
  error = '';
  /** Whether the load that is under way is taking too long. */
  late = false;
  #stopped = false;
  #hurried = false;
  #wake = () => {};

  /**
   * @param {Load} load
   * @param {number} interval In milliseconds.
   * @param {number} longestRest
   */
  constructor(load, interval, longestRest) {
    this.#run(load, interval, longestRest);
  }

  /**
   * @param {Load} load
   * @param {number} interval
   * @param {number} longestRest
   */
  async #run(load, interval, longestRest) {
    while (!this.#stopped) {
      const began = performance.now();
      this.#hurried = false;
      let rest = interval;
      const timer = setTimeout(() => {
        this.late = true;
        app.redraw();
      }, patience);
      try {
        const asked = Number(await load()) || 0;
        rest = Math.min(Math.max(interval, asked, restFactor * (performance.now() - began)), longestRest);
        this.error = '';
      } catch (error) {
        this.error = messageOf(error);
      }
      clearTimeout(timer);
      this.late = false;
      queueMicrotask(app.redraw);
      if (this.#hurried) continue;
      await new Promise((resolve) => {
        this.#wake = () => resolve(undefined);
        setTimeout(resolve, rest);
      });
    }
  }

  hurry() {
    this.#hurried = true;
    this.#wake();
  }

  stop() {
    this.#stopped = true;
  }
}
