// One chart over time. All charts of a stack share a cursor, a time range and a chosen moment.

import { fill, h } from "./dom.js";
import { timeZone } from "./format.js";

const FONT = "11px system-ui, sans-serif";
const TIME_STEPS_MS = [
  ...[1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 3, 5, 10, 15, 30].map((minutes) => minutes * 60_000),
  ...[1, 2, 3, 4, 6, 8, 12].map((hours) => hours * 3_600_000),
  ...[1, 2, 5, 10, 30, 90, 365, 3650].map((days) => days * 86_400_000),
];
const DATE = "\n{D} {MMM}";
// A tick's step in ms, its text, and its text when the year, month or day changes.
const TIME_TICKS = [
  [86_400_000, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60_000, "{HH}:{mm}", DATE, null, DATE, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", DATE, null, DATE, null, null, null, 1],
];

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function axis(options = {}) {
  const grid = { stroke: () => colour("grid"), width: 1 };
  return { stroke: () => colour("quiet"), font: FONT, grid, ticks: { show: false }, gap: 4, ...options };
}

/** A series, and its sample in the legend. Dashes tell series apart where colours do not. */
export function line(name, dash = [], options = {}) {
  const points = { show: false };
  return {
    name,
    dashes: dash,
    stroke: () => colour(name),
    width: 1.6,
    dash: dash.map((px) => px * devicePixelRatio),
    points,
    ...options,
  };
}

export function swatch({ name, dashes }) {
  const style = `stroke:var(--${name});stroke-dasharray:${dashes.join(" ") || "none"}`;
  return h("svg.swatch", { viewBox: "0 0 24 6", "aria-hidden": "true" }, h("path", { d: "M0 3h24", style }));
}

/** The index of the time nearest to `time`, in a rising list. */
export function nearest(times, time) {
  let [low, high] = [0, times.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle;
    else high = middle;
  }
  return time - times[low] <= times[high] - time ? low : high;
}

/** A step between times that is longer than this is a hole in the data. */
export function holeLength(times) {
  const steps = times
    .slice(1)
    .map((time, place) => time - times[place])
    .sort((a, b) => a - b);
  return 6 * (steps[Math.floor(steps.length * 0.9)] ?? Infinity);
}

/** [times, ...columns] with a null in each hole, so that no line is drawn across it. */
export function withHoles([times, ...columns]) {
  const hole = holeLength(times);
  const pad = (column, filler) =>
    column.flatMap((value, place) =>
      times[place + 1] - times[place] > hole ? [value, filler(value)] : [value],
    );
  return [pad(times, (time) => time + 1), ...columns.map((column) => pad(column, () => null))];
}

export class Chart {
  #caption = h("figcaption");
  #holder = h("div.plot", { "aria-hidden": "true" }); // the caption says it in words
  #plot;
  #rows;
  #observers;
  #inView = false;

  /**
   * `view` is the stack's page: {rows, range, moment, incidents, rowAt, choose, zoom}.
   * `kind` says what to draw: {series, data(view), caption(row), height, range, axis, bands, draw(plot), marker}.
   */
  constructor(view, kind) {
    this.view = view;
    this.kind = kind;
    this.element = h("figure.chart", this.#caption, this.#holder);
    this.#holder.style.height = `${kind.height}px`;
    this.#observers = [
      new ResizeObserver(() => this.update()),
      new IntersectionObserver((entries) => this.show(entries.at(-1).isIntersecting), {
        rootMargin: "300px",
      }),
    ];
    for (const observer of this.#observers) observer.observe(this.#holder);
  }

  /** Only charts in view are drawn. */
  show(inView) {
    this.#inView = inView;
    this.update();
  }

  update() {
    const { rows, range } = this.view;
    if (!rows.length) return;
    this.#describe();
    const size = { width: this.#holder.clientWidth, height: this.kind.height };
    if (!this.#inView || !size.width) return;
    if (!this.#plot) {
      this.#plot = new uPlot({ ...size, ...this.#options() }, [], this.#holder);
      this.#plot.over.onclick = () => this.view.choose(this.#pointedAt() ?? this.view.moment.time);
    }
    this.#plot.batch(() => {
      if (size.width !== this.#plot.width) this.#plot.setSize(size);
      if (rows !== this.#rows) this.#plot.setData(this.kind.data(this.view), false);
      this.#rows = rows;
      this.#plot.setScale("x", { min: range[0], max: range[1] });
    });
  }

  destroy() {
    for (const observer of this.#observers) observer.disconnect();
    this.#plot?.destroy();
  }

  #options() {
    const { series, range, bands, draw } = this.kind;
    return {
      ms: 1,
      tzDate: (time) => (timeZone === "UTC" ? uPlot.tzDate(new Date(time), "Etc/UTC") : new Date(time)),
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 8 },
        sync: { key: "time", filters: { pub: isHover } },
      },
      scales: { y: { range } },
      axes: [
        axis({ values: TIME_TICKS, incrs: TIME_STEPS_MS, space: 62, size: 34, grid: { show: false } }),
        axis({ size: 50, space: 26, ...this.kind.axis }),
      ],
      series: [{}, ...series],
      bands,
      hooks: {
        drawClear: [(plot) => this.#shadeIncidents(plot)],
        draw: [draw, (plot) => this.#markMoment(plot)].filter(Boolean),
        setCursor: [() => this.#describe()],
        setSelect: [(plot) => this.#zoom(plot)],
      },
    };
  }

  #pointedAt() {
    const left = this.#plot?.cursor.left;
    return left >= 0 ? this.#plot.posToVal(left, "x") : null;
  }

  #describe() {
    const time = this.#pointedAt();
    fill(this.#caption, this.kind.caption(time === null ? this.view.moment : this.view.rowAt(time)));
  }

  #zoom(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) this.view.zoom([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
  }

  #shadeIncidents(plot) {
    for (const { start, end } of this.view.incidents)
      stripe(plot, start, end ?? this.view.range[1], colour("shade"));
  }

  #markMoment(plot) {
    const { following, moment } = this.view;
    if (!following) stripe(plot, moment.time, moment.time, this.kind.marker ?? colour("ink"));
  }
}

function isHover(event) {
  return event === "mousemove" || event === "mouseleave";
}

function stripe(plot, from, to, style) {
  const { left, top, width, height } = plot.bbox;
  const start = Math.max(plot.valToPos(from, "x", true), left);
  const end = Math.min(plot.valToPos(to, "x", true), left + width);
  if (!(end >= start)) return;
  plot.ctx.save();
  plot.ctx.fillStyle = style;
  plot.ctx.fillRect(Math.round(start), top, Math.max(end - start, devicePixelRatio), height);
  plot.ctx.restore();
}
