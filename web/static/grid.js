import { Chart } from "./chart.js";
import { h } from "./dom.js";

/** Charts side by side. One that is still wanted is kept from update to update. */
export class ChartGrid {
  element = h("div.charts");
  #charts = new Map();

  constructor(view) {
    this.view = view;
  }

  /** `wanted` is a list of [key, a function that gives the kind of chart]. */
  update(wanted) {
    const before = this.#charts;
    this.#charts = new Map(
      wanted.map(([key, kind]) => [key, before.get(key) ?? new Chart(this.view, kind())]),
    );
    for (const [key, chart] of before) if (!this.#charts.has(key)) chart.destroy();
    const charts = [...this.#charts.values()];
    if (JSON.stringify([...before.keys()]) !== JSON.stringify([...this.#charts.keys()])) {
      this.element.replaceChildren(...charts.map((chart) => chart.element));
    }
    for (const chart of charts) chart.update();
  }

  /** Also those out of view, for printing. */
  drawAll() {
    for (const chart of this.#charts.values()) chart.show(true);
  }
}
