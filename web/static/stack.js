// One stack: its incident in words, then what each view saw, at a moment that the reader can move.

import { nearest } from "./chart.js";
import { PLANT } from "./data.js";
import { fill, h } from "./dom.js";
import { ChartGrid } from "./grid.js";
import { heatMap } from "./heatmap.js";
import { loadStack, unpack } from "./history.js";
import { incidentCard, incidentList } from "./incidents.js";
import { link } from "./route.js";
import { Scrubber } from "./scrubber.js";
import { departureChart, sensorChart } from "./series.js";
import { sharesChart } from "./shares.js";
import { badge } from "./status.js";
import { firedRules, hasAnswer, networkAnswer, qualityRemarks, rulesAnswer } from "./views.js";

const LEADING_CHARTS = 3;
// The y axis spans at least this share of the reading, so that steady noise does not look like a storm.
const LARGE = { height: 190, smallestSpan: 0.04 };
const SMALL = { height: 130, smallestSpan: 0.15 };
const SENSORS_AT_ONCE = 24;
const SHORTEST_RANGE_MS = 10 * PLANT.period_ms;
const AROUND_INCIDENT_MS = PLANT.window * PLANT.period_ms;

export class StackPage {
  rows = [];
  #chosen = null; // a row; null follows the newest
  #zoomed = null;
  #detail;
  #sensorsShown = SENSORS_AT_ONCE;
  #scrubber = new Scrubber(this);
  #parts = Object.fromEntries(
    ["head", "remarks", "leadingTitle", "network", "rules", "fired", "more", "others"].map((name) => [
      name,
      h("div.part"),
    ]),
  );
  #grids = Object.fromEntries(
    ["leading", "probabilities", "heat", "beliefs", "departure", "sensors"].map((name) => [
      name,
      new ChartGrid(this),
    ]),
  );

  constructor(source, route) {
    this.source = source;
    this.route = { run: "", ...route };
    this.whole = source.isReport || Boolean(route.run);
    const [parts, grids] = [this.#parts, this.#grids];
    this.sections = {
      leading: h("section.card", parts.leadingTitle, grids.leading.element),
      network: h(
        "section.card",
        explained(
          "Neural network",
          `Reads the last ${PLANT.window} samples. The maps show which part of them counted.`,
        ),
        h("div.beside", parts.network, grids.probabilities.element),
        grids.heat.element,
      ),
      rules: h(
        "section.card",
        explained(
          "Rule base",
          "Reads the latest values. Ignorance is the belief that it cannot assign to any state.",
        ),
        h("div.beside", parts.rules, grids.beliefs.element),
        parts.fired,
      ),
      sensors: h(
        "section.card",
        explained("All sensors", "Against what a healthy stack gives at the same load."),
        grids.departure.element,
        grids.sensors.element,
        parts.more,
      ),
    };
    this.evidence = h(
      "div.flow",
      { hidden: "" },
      this.#scrubber.element,
      parts.remarks,
      Object.values(this.sections),
    );
    this.element = h("div.flow", parts.head, this.evidence, parts.others);
  }

  async update() {
    const { run, stack } = this.route;
    const loaded = await loadStack(this.source, { run, stack }, this.rows);
    const first = !this.#detail;
    this.#detail = loaded?.detail;
    this.rows = loaded?.rows ?? [];
    this.times = this.rows.map((row) => row.time);
    if (first && this.rows.length) this.#goToIncident();
    this.draw();
  }

  drawEverything() {
    for (const grid of Object.values(this.#grids)) grid.drawAll();
  }

  destroy() {
    for (const grid of Object.values(this.#grids)) grid.update([]);
  }

  get incidents() {
    return this.#detail.incidents;
  }

  get readings() {
    return this.#detail.readings;
  }

  get following() {
    return this.#chosen === null;
  }

  get moment() {
    return this.#chosen ?? this.rows.at(-1);
  }

  get span() {
    return [Math.min(this.times[0], this.times.at(-1) - SHORTEST_RANGE_MS), this.times.at(-1)];
  }

  get range() {
    return this.#zoomed ?? this.span;
  }

  rowAt(time) {
    return this.rows[nearest(this.times, time)];
  }

  choose(time) {
    this.#chosen = this.rowAt(time);
    const [from, to] = this.range;
    const shift = time < from || time > to ? time - (from + to) / 2 : 0;
    this.zoom(this.#zoomed && [from + shift, to + shift]);
  }

  follow() {
    this.#chosen = null;
    this.zoom(null);
  }

  zoom(range) {
    const [first, last] = this.span;
    const from = range && Math.min(Math.max(range[0], first), last - SHORTEST_RANGE_MS);
    this.#zoomed = range && [from, Math.max(Math.min(range[1], last), from + SHORTEST_RANGE_MS)];
    this.draw();
  }

  draw() {
    this.#drawIncidents();
    this.evidence.hidden = !this.rows.length;
    if (!this.rows.length) return;
    const [parts, row] = [this.#parts, this.moment];
    this.#scrubber.update(this.#detail);
    const remarks = qualityRemarks(row);
    fill(parts.remarks, remarks.length > 0 && h("p.notice", h("b", "Data quality. "), remarks.join(" ")));
    fill(parts.network, networkAnswer(row));
    fill(parts.rules, rulesAnswer(row));
    fill(parts.fired, firedRules(row));
    const showMore = () => ((this.#sensorsShown *= 4), this.draw());
    fill(
      parts.more,
      this.#sensorsShown < PLANT.sensors.length && h("button", { onclick: showMore }, "Show more sensors"),
    );
    this.#drawCharts();
  }

  /** The incident in the address, or else the most urgent one that is still of interest. */
  get #subject() {
    const { incidents } = this;
    return (
      incidents.find(({ id }) => id === this.route.incident) ??
      incidents.find(({ end }) => this.whole || end === null)
    );
  }

  #goToIncident() {
    const incident = this.#subject;
    if (!incident || !(this.whole || this.route.incident)) return;
    this.#chosen =
      unpack(this.#detail.openings).find((row) => row.time === incident.time) ?? this.rowAt(incident.time);
    const [first, last] = this.span;
    if (this.whole && this.route.incident && last - first > 4 * AROUND_INCIDENT_MS) {
      this.zoom([incident.start - AROUND_INCIDENT_MS, incident.time + AROUND_INCIDENT_MS]);
    }
  }

  #drawIncidents() {
    const { run, stack } = this.route;
    const detail = this.#detail;
    const subject = detail && this.#subject;
    const others = detail?.incidents.filter((incident) => incident !== subject) ?? [];
    fill(
      this.#parts.head,
      h(
        "div.bar.title",
        h("a.button", { href: link({ run }) }, "← Fleet"),
        h("h1", { tabindex: -1 }, h("bdi", stack)),
        detail && !this.whole && badge(detail.status),
      ),
      !detail &&
        h(
          "p.card.empty",
          "There is no such stack here. It may have been retired, or have moved to another worker.",
        ),
      subject && incidentCard(subject, { run }),
      detail &&
        !this.rows.length &&
        h("p.card.empty", "The charts will appear with this stack's next reading."),
    );
    fill(
      this.#parts.others,
      others.length > 0 && [
        h("h2", subject ? "Other incidents" : "Past incidents"),
        incidentList(others, { run }),
      ],
    );
  }

  #drawCharts() {
    const answered = (field) => this.rows.some((row) => hasAnswer([row[field]].flat()));
    const [network, rules, baseline] = ["probabilities", "beliefs", "score"].map(answered);
    const leading = this.#leadingSensors();
    const shades = { attention: "Attention", amplitude: "Amplitude gate", change: "Change gate" };
    const sensors = (list, size) =>
      list.map((sensor) => [sensor, () => sensorChart(sensor, size, Boolean(this.readings))]);
    const wanted = {
      leading: sensors([...new Set([...leading, ...sensorsNamed([PLANT.load])])], LARGE),
      probabilities: network ? [["", () => sharesChart("probabilities", "Probabilities")]] : [],
      heat: network
        ? Object.entries(shades).map(([field, title]) => [field, () => heatMap(this, field, title)])
        : [],
      beliefs: rules ? [["", () => sharesChart("beliefs", "Beliefs")]] : [],
      departure: baseline ? [["", departureChart]] : [],
      sensors: sensors([...PLANT.sensors.keys()].slice(0, this.#sensorsShown), SMALL),
    };
    fill(
      this.#parts.leadingTitle,
      explained(
        "Leading sensors",
        `Those that weigh most in this ${this.#subject ? "incident" : "diagnosis"}${PLANT.load ? ", and the load" : ""}.`,
      ),
    );
    this.sections.leading.hidden = !leading.length;
    this.sections.network.hidden = !network;
    this.sections.rules.hidden = !rules;
    for (const [name, kinds] of Object.entries(wanted)) this.#grids[name].update(kinds);
  }

  #leadingSensors() {
    const troubled = this.moment.status === "fault" || this.moment.status === "anomaly";
    const names = this.#subject?.sensors ?? (troubled ? this.moment.leading : []);
    return sensorsNamed(names).slice(0, LEADING_CHARTS);
  }
}

function sensorsNamed(names) {
  return names
    .map((name) => PLANT.sensors.findIndex((sensor) => sensor.name === name))
    .filter((sensor) => sensor >= 0);
}

function explained(title, explanation) {
  return h("div.bar.explained", h("h2", title), h("span.quiet", explanation));
}
