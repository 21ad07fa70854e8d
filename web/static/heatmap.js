// Attention and the gates. Each column is one diagnosis, and shows its window from oldest (top) to newest.

import { holeLength, nearest } from "./chart.js";
import { PLANT } from "./data.js";
import { h } from "./dom.js";
import { duration, quantity } from "./format.js";

const BINS = 30;
const WINDOW_MS = PLANT.window * PLANT.period_ms;
// Lightness rises steadily, so the scale reads without colour too. The legend's gradient is in page.css.
const RAMP = [
  [22, 30, 74],
  [44, 98, 160],
  [46, 168, 160],
  [168, 219, 110],
  [253, 240, 130],
];

function shade(share) {
  const place = Math.min(Math.max(share, 0), 0.999) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return [...from.map((channel, index) => channel + (to[index] - channel) * (place % 1)), 255];
}

/** The values that the colours span; the extreme half per cent would flatten the rest. */
function limitsOf(rows, field) {
  const values = Float32Array.from(rows.flatMap((row) => (row[field][0] === null ? [] : row[field]))).sort();
  return [0.005, 0.995].map((share) => values[Math.floor(values.length * share)]);
}

function paint(plot, rows, field, limits) {
  const scaled = field === "attention" ? Math.sqrt : Number; // attention often peaks in one bin
  const [low, high] = limits.map((limit) => scaled(limit));
  const { left, top, width, height } = plot.bbox;
  const times = rows.map((row) => row.time);
  const reach = holeLength(times) / 2;
  const image = new ImageData(Math.max(Math.round(width / devicePixelRatio), 1), BINS);
  for (let x = 0; x < image.width; x++) {
    const time = plot.posToVal(x, "x");
    const row = rows[nearest(times, time)];
    if (row[field][0] === null || Math.abs(row.time - time) > reach) continue;
    row[field].forEach((value, bin) =>
      image.data.set(shade((scaled(value) - low) / (high - low || 1)), 4 * (bin * image.width + x)),
    );
  }
  const canvas = new OffscreenCanvas(image.width, BINS);
  canvas.getContext("2d").putImageData(image, 0, 0);
  plot.ctx.imageSmoothingEnabled = false;
  plot.ctx.drawImage(canvas, left, top, width, height);
}

export function heatMap(view, field, title) {
  let measured = {};
  const limits = () => {
    if (measured.rows !== view.rows) measured = { rows: view.rows, limits: limitsOf(view.rows, field) };
    return measured.limits;
  };
  const short = (value) => quantity(value && +value.toPrecision(2));
  return {
    height: 160,
    marker: "#f0508c",
    series: [{ paths: () => null, points: { show: false } }],
    range: [0, WINDOW_MS],
    axis: {
      splits: [WINDOW_MS / BINS, WINDOW_MS],
      values: () => ["newest", `−${duration(WINDOW_MS)}`],
      grid: { show: false },
    },
    data: ({ rows }) => [rows.map((row) => row.time), rows.map(() => 0)],
    draw: (plot) => paint(plot, view.rows, field, limits()),
    caption(row) {
      const peak = row[field].indexOf(Math.max(...row[field]));
      return [
        h("b", title),
        peak >= 0 && h("span", `Highest ${duration(((BINS - peak - 0.5) / BINS) * WINDOW_MS)} back`),
        h("span.quiet", short(limits()[0]), h("span.ramp"), short(limits()[1])),
      ];
    },
  };
}
