// The bar that chooses the moment and the time range for everything on a stack's page.

import { PLANT } from "./data.js";
import { fill, h } from "./dom.js";
import { heading, percent, when } from "./format.js";
import { badge, timeline } from "./status.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const ZOOM = 4;

export class Scrubber {
  #line = h("div.bar");
  #strips = h("div");
  #labels = h("div.labelled");

  constructor(view) {
    this.view = view;
    this.slider = h("input", {
      type: "range",
      step: "any",
      "aria-label": "Moment shown",
      oninput: () => view.choose(this.slider.valueAsNumber),
      onkeydown: (event) => this.#step(event),
    });
    this.element = h(
      "div.card.scrubber",
      this.#line,
      h("div.track", this.#strips, this.slider),
      this.#labels,
    );
  }

  update({ timeline: changes, labels }) {
    const { moment, following, span, range, whole } = this.view;
    const zoomed = range[0] > span[0] || range[1] < span[1];
    const share = (time) => `${(100 * (time - span[0])) / (span[1] - span[0])}%`;
    const verdict = moment.label && `${heading(moment.label)}, ${percent(moment.confidence)} confident`;
    fill(
      this.#line,
      h("b.time", following && !whole ? `Latest, ${when(moment.time)}` : when(moment.time)),
      badge(moment.status),
      h("span", verdict),
      h(
        "span.actions",
        h("button", { "data-key": "in", onclick: () => this.#zoomIn() }, "Zoom in"),
        zoomed && h("button", { "data-key": "all", onclick: () => this.view.zoom(null) }, "Show all"),
        !following &&
          !whole &&
          h("button", { "data-key": "live", onclick: () => this.view.follow() }, "Back to live"),
      ),
    );
    fill(
      this.#strips,
      timeline(changes, span),
      zoomed && h("span.zoomed", { style: `left:${share(range[0])};right:calc(100% - ${share(range[1])})` }),
    );
    fill(
      this.#labels,
      labels && [
        timeline(labels.map(asStatus), span),
        h("span.quiet", "Above, the monitor; below, the log's labels"),
      ],
    );
    Object.assign(this.slider, { min: span[0], max: span[1], value: moment.time });
    this.slider.ariaValueText = `${when(moment.time)}, ${heading(moment.status)}`;
  }

  #step(event) {
    if (!KEY_STEPS[event.key]) return;
    event.preventDefault();
    const { rows, moment } = this.view;
    const next = rows[rows.indexOf(this.view.rowAt(moment.time)) + KEY_STEPS[event.key]];
    if (next) this.view.choose(next.time);
  }

  #zoomIn() {
    const { moment, range } = this.view;
    this.view.zoom(range.map((end) => moment.time + (end - moment.time) / ZOOM));
  }
}

function asStatus([time, label]) {
  const state = PLANT.states.find(({ name }) => name === label);
  return [time, state && (state.fault ? "fault" : "healthy"), label];
}
