// The kinds of line chart, for `Chart`.

import { colour, line, swatch, withHoles } from "./chart.js";
import { PLANT } from "./data.js";
import { h } from "./dom.js";
import { heading, quantity } from "./format.js";

/** [times, ...one list for each reader]. */
export function columns(rows, ...readers) {
  return withHoles([rows.map((row) => row.time), ...readers.map((read) => rows.map(read))]);
}

/** A sensor against its expected value. In a report each step covers the range of all its readings. */
export function sensorChart(sensor, { height, smallestSpan }, stepped) {
  const { name, unit } = PLANT.sensors[sensor];
  const [measured, expected] = [line("measured", [], { width: 1.2 }), line("expected", [5, 3])];
  const paths = stepped ? uPlot.paths.stepped({ align: 1 }) : uPlot.paths.linear();
  return {
    height,
    series: [{ ...measured, paths }, { ...measured, paths }, { ...expected }],
    bands: [{ series: [1, 2], fill: () => `${colour("measured")}55` }],
    range(_, low, high) {
      const middle = (low + high) / 2;
      const reach = Math.max((high - low) * 0.58, (Math.abs(middle) * smallestSpan) / 2) || 1;
      return [middle - reach, middle + reach];
    },
    data({ rows, readings }) {
      const [times, values, expectations] = columns(
        rows,
        (row) => row.values[sensor],
        (row) => row.expected[sensor],
      );
      if (!readings) return [times, values, values, expectations];
      return uPlot.join([
        withHoles([readings.times, readings.high[sensor], readings.low[sensor]]),
        [times, expectations],
      ]);
    },
    caption: (row) => [
      h("b", heading(name)),
      h(
        "span",
        swatch(measured),
        row.values[sensor] === null ? "missing" : quantity(row.values[sensor], unit),
      ),
      row.expected[sensor] !== null &&
        h("span.quiet", swatch(expected), `expected ${quantity(row.expected[sensor])}`),
    ],
  };
}

export function departureChart() {
  const [score, limit] = [line("measured"), line("fault", [5, 3])];
  return {
    height: 150,
    series: [score, limit],
    range: (_, __, high) => [0, Math.max(high * 1.1, 1.25)],
    data: ({ rows }) =>
      columns(
        rows,
        (row) => row.score,
        () => 1,
      ),
    caption: (row) => [
      h("b", "Departure from healthy running"),
      h("span", swatch(score), quantity(row.score && +row.score.toFixed(2))),
      h("span.quiet", swatch(limit), "flagged from 1"),
    ],
  };
}
