// What a pane shows: a stack of slices and the way to its pixels. A lone image is a stack of one.

import { ApiError, getJson, post } from "./api.js";
import { decodePixels } from "./pixels.js";
import { Recent } from "./recent.js";
import { archive } from "./status.js";

const TILE = 512;
const opened = new Recent(8);
const dropped = new Recent(3);

export const forgetStacks = () => opened.clear();

class Stack {
  /** A slide has `tiled` set, and of its tiles only the one that was asked for. */
  constructor({ slices, tiled = false }) {
    this.slices = slices;
    this.tiled = tiled;
  }

  placeOf(id) {
    return this.slices.findIndex((slice) => slice.id === id);
  }

  /** The places of a run's first and last item. No run stands for the whole stack. */
  placesOf(run) {
    return run ? run.map((id) => this.placeOf(id)) : [0, this.slices.length - 1];
  }

  /** The piece that shows a whole frame. A piece is a box, read `shrink` times smaller. */
  overview(slice) {
    const shrink = 2 ** Math.max(0, Math.ceil(Math.log2(Math.max(...slice.shape) / TILE)));
    return { slice, box: [0, 0, ...slice.shape], shrink };
  }
}

class IndexedStack extends Stack {
  /** The pieces that show the box `visible` in more detail, at `density` screen pixels to one. */
  details(slice, visible, density) {
    const shrink = 2 ** Math.max(0, Math.floor(Math.log2(1.25 / density)));
    if (shrink >= this.overview(slice).shrink) return [];
    const [side, [rows, columns], pieces] = [TILE * shrink, slice.shape, []];
    for (let top = visible[0] - (visible[0] % side); top < visible[2]; top += side) {
      for (let left = visible[1] - (visible[1] % side); left < visible[3]; left += side) {
        const box = [top, left, Math.min(top + side, rows), Math.min(left + side, columns)];
        pieces.push({ slice, box, shrink });
      }
    }
    return pieces;
  }

  async read({ slice, box, shrink }) {
    return decodePixels(await getJson(`items/${slice.id}/pixels`, { box, shrink }));
  }
}

/** Dropped files. The server keeps nothing, so the page holds them and sends them with each search. */
class DroppedStack extends Stack {
  constructor(files, { slices, pixels, notes }) {
    super({ slices });
    Object.assign(this, { files, pixels, notes });
  }

  details() {
    return [];
  }

  async read({ slice }) {
    return decodePixels(this.pixels[slice.id]);
  }
}

/** The stack of an indexed item. */
export async function openStack(id) {
  const stack = opened.get(id) ?? new IndexedStack(await getJson(`items/${id}/stack`));
  opened.set(id, stack);
  return stack;
}

/** Have the server read files. Gives their stack, and the name by which `droppedStack` finds it. */
export async function openFiles(files) {
  if (files.reduce((sum, file) => sum + file.size, 0) > archive.upload_limit) {
    const limit = `${archive.upload_limit / 2 ** 20} MB`;
    throw new ApiError(
      "too_large",
      `The viewer takes up to ${limit} at a time. Choose fewer files.`,
    );
  }
  const stack = new DroppedStack(files, await (await post("files", { files })).json());
  const name = Date.now().toString(36);
  dropped.set(name, stack);
  return { stack, name };
}

export const droppedStack = (name) => dropped.get(name);
