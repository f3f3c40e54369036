// Loads the pieces of a stack that are wanted now, a few at a time, and remembers the recent ones.

import { Recent } from "./recent.js";

const AT_ONCE = 2;
const keyOf = ({ slice, box, shrink }) => `${slice.id} ${box} ${shrink}`;

export class Pieces {
  #loaded = new Recent(240);
  #loading = new Set();
  #wanted = [];

  constructor(stack, onLoad) {
    this.stack = stack;
    this.onLoad = onLoad;
  }

  /** A piece's pixels, the error that reading it gave, or undefined if it has not come yet. */
  get(piece) {
    return this.#loaded.get(keyOf(piece));
  }

  /** Load these, the first first. What was wanted before and has not begun is dropped. */
  want(pieces) {
    this.#wanted = pieces;
    for (const piece of pieces) {
      if (this.#loading.size === AT_ONCE) break;
      if (!this.get(piece) && !this.#loading.has(keyOf(piece))) this.#load(piece);
    }
  }

  async #load(piece) {
    this.#loading.add(keyOf(piece));
    this.#loaded.set(keyOf(piece), await this.stack.read(piece).catch((error) => error));
    this.#loading.delete(keyOf(piece));
    this.want(this.#wanted);
    this.onLoad();
  }
}
