// A frame's real values, and their picture under a window.

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array, float32: Float32Array };

export const CT_WINDOWS = [
  { name: "Soft tissue", level: 40, width: 400 },
  { name: "Lung", level: -600, width: 1500 },
  { name: "Bone", level: 400, width: 1800 },
  { name: "Brain", level: 40, width: 80 },
  { name: "Liver", level: 60, width: 160 },
];

/** The API's `Pixels`, with `values` in the place of its base64 `data`. */
export function decodePixels({ data, dtype, ...rest }) {
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = text.charCodeAt(at);
  return { ...rest, values: new ARRAYS[dtype](bytes.buffer) };
}

/** A canvas of the pixels, black at `level - width / 2` and white at `level + width / 2`. */
export function paint({ rows, columns, channels, values }, { level, width }) {
  const image = new ImageData(columns, rows);
  const [out, black, gain] = [image.data, level - width / 2, 255 / width];
  const next = channels === 3 ? 1 : 0;
  for (let from = 0, to = 0; from < values.length; from += channels, to += 4) {
    out[to] = (values[from] - black) * gain;
    out[to + 1] = (values[from + next] - black) * gain;
    out[to + 2] = (values[from + 2 * next] - black) * gain;
    out[to + 3] = 255;
  }
  const canvas = new OffscreenCanvas(columns, rows);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** The one or three values at a point of the frame, or null if the pixels' `box` lacks it. */
export function valuesAt({ rows, columns, channels, values }, [top, left, bottom, right], point) {
  const row = Math.floor(((point[0] - top) / (bottom - top)) * rows);
  const column = Math.floor(((point[1] - left) / (right - left)) * columns);
  if (row < 0 || row >= rows || column < 0 || column >= columns) return null;
  const start = (row * columns + column) * channels;
  return [...values.subarray(start, start + channels)];
}
