import { h } from "./dom.js";
import { duration, heading, when } from "./format.js";
import { link } from "./route.js";
import { SEVERITY_TONES, badge } from "./status.js";

function period(incident) {
  const resolved = incident.end !== null;
  const span = resolved
    ? `${when(incident.start)}, resolved after ${duration(incident.end - incident.start)}`
    : `Open since ${when(incident.start)}`;
  return incident.row === null ? span : `${span} · alert at row ${incident.row}`;
}

function severityBadge(incident) {
  return badge(SEVERITY_TONES[incident.severity], heading(incident.severity));
}

function evidenceLink(incident, run) {
  return link({ run, stack: incident.stack, incident: incident.id });
}

/** What happened, how we know, and what to do. On the fleet's page it leads to the stack. */
export function incidentCard(incident, { run, onFleetPage }) {
  const tone = incident.end === null ? SEVERITY_TONES[incident.severity] : "off";
  return h(
    `article.incident.${tone}`,
    { "data-key": incident.id },
    h(
      "header",
      h("h3", onFleetPage && [h("bdi", incident.stack), ": "], heading(incident.label)),
      severityBadge(incident),
      h("span.quiet", period(incident)),
      onFleetPage
        ? h("a.button.primary", { href: evidenceLink(incident, run) }, "See the evidence")
        : h("span.quiet.incident-id", "Incident ", h("code", incident.id)),
    ),
    h(
      "dl",
      h("div", h("dt", "Evidence"), h("dd", incident.evidence)),
      incident.advice && h("div", h("dt", "What to do"), h("dd.advice", incident.advice)),
    ),
  );
}

/** One line each: open ones as given, then resolved ones, newest first. */
export function incidentList(incidents, { run, onFleetPage }) {
  const resolved = incidents.filter(({ end }) => end !== null).sort((a, b) => b.start - a.start);
  return h(
    "ul.card.incident-list",
    [...incidents.filter(({ end }) => end === null), ...resolved].map((incident) =>
      h(
        "li",
        { "data-key": incident.id },
        h(
          "a",
          { href: evidenceLink(incident, run) },
          severityBadge(incident),
          h("b", onFleetPage && [h("bdi", incident.stack), ": "], heading(incident.label)),
          h("span.quiet", period(incident)),
        ),
      ),
    ),
  );
}
