// The fleet: who needs attention, then every stack, worst first.

import { fill, h } from "./dom.js";
import { count, duration, heading, percent, quantity, spoken, timeZone } from "./format.js";
import { incidentCard, incidentList } from "./incidents.js";
import { link } from "./route.js";
import { SEVERITY_TONES, badge, icon, timeline, timelineKey } from "./status.js";

const PAGE_OF_STACKS = 50;
const MOST_STACKS = 1000;
const INCIDENT_CARDS = 3;
const LIVE_SPAN_MS = 3_600_000;

export class FleetPage {
  #filter = { search: "", status: "", limit: PAGE_OF_STACKS };
  #summary = h("div.flow");
  #table = h("div");
  #past = h("div.flow");

  /** `source.fleet(query)` gives the overview; `refresh` asks for another `update`. */
  constructor(source, route, refresh) {
    this.source = source;
    this.run = route.run ?? "";
    this.refresh = refresh;
    const search = h("input", {
      type: "search",
      placeholder: "Find a stack",
      "aria-label": "Find a stack",
      oninput: () => this.#narrow({ search: search.value }),
    });
    const stacks = h(
      "section",
      h("div.bar", h("h2", "Stacks, worst first"), timelineKey(), search),
      this.#table,
    );
    this.element = h("div.flow", this.#summary, stacks, this.#past);
  }

  async update() {
    const fleet = await this.source.fleet({ run: this.run, ...this.#filter });
    const context = { run: this.run, onFleetPage: true };
    const carded = fleet.incidents
      .filter((each) => fleet.whole || each.end === null)
      .slice(0, INCIDENT_CARDS);
    const others = fleet.incidents.slice(carded.length);
    fill(
      this.#summary,
      h("div.summary", verdict(fleet), this.#counts(fleet)),
      carded.length > 0 &&
        h(
          "section.flow.tight",
          h("h2.hidden", fleet.whole ? "Incidents" : "Open incidents"),
          carded.map((incident) => incidentCard(incident, context)),
        ),
    );
    fill(this.#table, this.#stacks(fleet));
    fill(
      this.#past,
      others.length > 0 &&
        h(
          "section",
          h(
            "div.bar",
            h("h2", carded.length ? "Other incidents" : "Past incidents"),
            fleet.incident_count > fleet.incidents.length &&
              h(
                "span.quiet",
                `The ${fleet.incidents.length} most urgent of ${quantity(fleet.incident_count)}`,
              ),
          ),
          incidentList(others, context),
        ),
      fleet.rejected.count > 0 &&
        h(
          "p.quiet",
          `${count(fleet.rejected.count, "reading")} rejected. The latest reason: ${fleet.rejected.last}`,
        ),
    );
    return fleet;
  }

  #narrow(change) {
    this.#filter = { ...this.#filter, limit: PAGE_OF_STACKS, ...change };
    this.refresh();
  }

  #counts(fleet) {
    const tile = ([status, number]) => {
      const chosen = this.#filter.status === status;
      return h(
        `button.count.${status}${number ? "" : ".none"}`,
        { "aria-pressed": String(chosen), onclick: () => this.#narrow({ status: chosen ? "" : status }) },
        h("b", quantity(number)),
        h("span", icon(status), heading(status)),
      );
    };
    const label = fleet.whole ? "Stacks by their last status" : "Stacks by status";
    return h(
      "div.counts",
      { role: "group", "aria-label": label, title: label },
      Object.entries(fleet.counts).map(tile),
    );
  }

  #stacks(fleet) {
    if (!fleet.stacks.length) return h("p.card.empty", "No stacks to show.");
    const shared = fleet.whole ? null : liveSpan(fleet.stacks);
    const { limit } = this.#filter;
    const columns = ["Stack", fleet.whole ? "Last status" : "Status", "Diagnosis"];
    const span = shared ? `Last ${duration(shared[1] - shared[0])}` : "The whole log";
    return [
      h(
        "table.card.stacks",
        h(
          "thead",
          h(
            "tr",
            [...columns, span].map((text) => h("th", { scope: "col" }, text)),
          ),
        ),
        h(
          "tbody",
          fleet.stacks.map((stack) => stackRow(stack, fleet, shared)),
        ),
      ),
      fleet.matching > fleet.stacks.length &&
        h(
          "p.bar.more",
          h("span.quiet", `The worst ${quantity(fleet.stacks.length)} of ${count(fleet.matching, "stack")}`),
          limit < MOST_STACKS &&
            h(
              "button",
              { onclick: () => this.#narrow({ limit: Math.min(limit * 3, MOST_STACKS) }) },
              "Show more",
            ),
        ),
    ];
  }
}

/** The one sentence that an operator reads first. */
function verdict(fleet) {
  const { counts, needing_attention: needy } = fleet;
  const stacks = Object.values(counts).reduce((sum, number) => sum + number);
  const worst = SEVERITY_TONES[fleet.incidents[0]?.severity];
  let [tone, text] = ["healthy", "No stack needs attention"];
  if (!stacks) [tone, text] = ["no_data", fleet.whole ? "No readings" : "Waiting for readings"];
  else if (fleet.whole && fleet.incident_count)
    [tone, text] = [worst, count(fleet.incident_count, "incident")];
  else if (fleet.whole) text = "No incidents";
  else if (needy)
    [tone, text] = [worst, `${count(needy, "stack")} ${needy === 1 ? "needs" : "need"} attention`];
  const open = fleet.whole
    ? `${fleet.open_count || "none"} open at the end`
    : count(fleet.open_count, "open incident");
  return h(
    "div.verdict",
    icon(tone),
    h(
      "div",
      h("h1", { "aria-live": "polite", tabindex: -1 }, text),
      h(
        "p.quiet",
        [count(stacks, "stack"), fleet.incident_count && open, `times in ${timeZone}`]
          .filter(Boolean)
          .join(" · "),
      ),
    ),
  );
}

/** Live stacks share one time axis, which ends at the newest reading. */
function liveSpan(stacks) {
  const heard = stacks.filter((stack) => stack.time !== null);
  if (!heard.length) return [0, 0];
  const to = Math.max(...heard.map((stack) => stack.time));
  return [Math.max(to - LIVE_SPAN_MS, Math.min(...heard.map((stack) => stack.timeline[0][0]))), to];
}

function stackRow(stack, fleet, shared) {
  const incident = stack.incident && (fleet.whole || stack.incident.end === null) ? stack.incident : null;
  const label = incident?.label ?? stack.label ?? (stack.status === "anomaly" ? "unnamed departure" : "");
  const sensors = incident?.sensors ?? (stack.status === "healthy" ? [] : stack.sensors);
  const remark =
    label === stack.label
      ? percent(stack.confidence)
      : incident && (incident.end ? "resolved" : "still open");
  return h(
    incident?.end === null ? `tr.needy.${SEVERITY_TONES[incident.severity]}` : "tr",
    { "data-key": stack.name },
    h(
      "th",
      { scope: "row" },
      h("a", { href: link({ run: fleet.run, stack: stack.name }) }, h("bdi", stack.name)),
    ),
    h("td", badge(stack.status)),
    h(
      "td",
      h(incident ? "b" : "span", heading(label)),
      remark && h("span.quiet", ` ${remark}`),
      sensors.length > 0 && h("div.quiet.clipped", sensors.map(spoken).join(", ")),
    ),
    h("td", timeline(stack.timeline, shared ?? [stack.timeline[0]?.[0], stack.time])),
  );
}
