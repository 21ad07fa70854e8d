// How often a view was right, against how sure it was.

import { axis, colour, line, swatch } from "./chart.js";
import { h } from "./dom.js";
import { percent } from "./format.js";

const HEIGHT = 210;

export function calibrationChart() {
  const ideal = line("expected", [5, 3]);
  const seen = line("measured", [], { points: { show: true, size: 7, fill: () => colour("measured") } });
  const shares = () =>
    axis({ values: (_, ticks) => ticks.map(percent), incrs: [0.25, 0.5], space: 30, size: 42 });
  const holder = h("div.plot", { role: "img" });
  const options = {
    width: 280,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false, range: [0, 1] }, y: { range: [0, 1] } },
    axes: [shares(), shares()],
    series: [{}, { ...ideal }, { ...seen }],
  };
  const plot = new uPlot(options, [[], [], []], holder);
  new ResizeObserver(
    () => holder.clientWidth && plot.setSize({ width: holder.clientWidth, height: HEIGHT }),
  ).observe(holder);
  addEventListener("theme", () => plot.redraw());
  const caption = h(
    "figcaption",
    h("b", "How often right, by confidence"),
    h("span", swatch(seen), "measured"),
    h("span.quiet", swatch(ideal), "ideal"),
  );
  return {
    element: h("figure.chart", caption, holder),
    show(bins) {
      plot.setData(
        uPlot.join([
          [
            [0, 1],
            [0, 1],
          ],
          [bins.map((bin) => bin.confidence), bins.map((bin) => bin.accuracy)],
        ]),
      );
      holder.ariaLabel = bins
        .map((bin) => `${percent(bin.accuracy)} right at ${percent(bin.confidence)}`)
        .join(", ");
    },
  };
}
