// The kinds of line chart, for `Chart`.

import { line, swatch, withHoles } from "./chart.js";
import { PLANT } from "./data.js";
import { h } from "./dom.js";
import { heading, percent, quantity } from "./format.js";

const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3], [4, 4]];
const STATE_COLOURS = 8;
const SMALLEST_SPAN = 0.02; // of the reading: steady noise should not look like a storm

function columns(rows, ...readers) {
  return withHoles([rows.map((row) => row.time), ...readers.map((read) => rows.map(read))]);
}

export function stateLine(state) {
  return line(`state-${state % STATE_COLOURS}`, DASHES[state % DASHES.length], { width: 2 });
}

export const IGNORANCE_LINE = line("quiet", [1, 3]);

/** A sensor against its expected value. In a report the line covers the range of all readings at each point. */
export function sensorChart(sensor, height) {
  const { name, unit } = PLANT.sensors[sensor];
  const [measured, expected] = [line("measured"), line("expected", [5, 3])];
  return {
    height,
    series: [measured, measured, expected].map((series) => ({ ...series })),
    bands: [{ series: [1, 2], fill: measured.stroke }],
    range(_, low, high) {
      const middle = (low + high) / 2;
      const reach = Math.max((high - low) * 0.58, (Math.abs(middle) * SMALLEST_SPAN) / 2) || 1;
      return [middle - reach, middle + reach];
    },
    data({ rows, readings }) {
      const [times, values, expectations] = columns(rows, (row) => row.values[sensor], (row) => row.expected[sensor]);
      if (!readings) return [times, values, values, expectations];
      return uPlot.join([withHoles([readings.times, readings.high[sensor], readings.low[sensor]]), [times, expectations]]);
    },
    caption: (row) => [
      h("b", heading(name)),
      h("span", swatch(measured), row.values[sensor] === null ? "missing" : quantity(row.values[sensor], unit)),
      row.expected[sensor] !== null && h("span.quiet", swatch(expected), `expected ${quantity(row.expected[sensor])}`),
    ],
  };
}

/** Each state's probability or belief. The bars beside it are its legend. */
export function sharesChart(field, title) {
  const readers = PLANT.states.map((_, state) => (row) => row[field][state]);
  const series = PLANT.states.map((_, state) => stateLine(state));
  if (field === "beliefs") {
    readers.push((row) => row.ignorance);
    series.push({ ...IGNORANCE_LINE });
  }
  return {
    height: 190,
    series,
    range: [-0.02, 1.02],
    axis: { values: (_, ticks) => ticks.map(percent), incrs: [0.25] },
    data: ({ rows }) => columns(rows, ...readers),
    caption(row) {
      const top = row[field].indexOf(Math.max(...row[field]));
      return [h("b", title), top >= 0 && h("span.quiet", `${heading(PLANT.states[top].name)} ${percent(row[field][top])}`)];
    },
  };
}

export function departureChart() {
  const [score, limit] = [line("measured"), line("fault", [5, 3])];
  return {
    height: 150,
    series: [score, limit],
    range: (_, __, high) => [0, Math.max(high * 1.1, 1.25)],
    data: ({ rows }) => columns(rows, (row) => row.score, () => 1),
    caption: (row) => [
      h("b", "Departure from healthy running"),
      h("span", swatch(score), quantity(row.score && +row.score.toFixed(2))),
      h("span.quiet", swatch(limit), "flagged from 1"),
    ],
  };
}
