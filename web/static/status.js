// A status always shows as a shape and a word as well as a colour.

import { h } from "./dom.js";
import { heading, spoken, when } from "./format.js";

const RING = "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z";
const MARK = "M7.100 4.500h1.800v4.700H7.100zM7.100 10.200h1.800V12H7.100z";
const SHAPES = {
  fault: `M5 .7h6L15.300 5v6L11 15.300H5L.7 11V5z${MARK}`,
  anomaly: `M8 .2 16 14.500H0z${MARK.replace("4.500h1.800v4.700", "5.300h1.800v3.900")}`,
  no_data: `${RING}M8 2.700a5.300 5.300 0 1 1 0 10.600A5.300 5.300 0 0 1 8 2.700zM4.700 10.200l5.500-5.500 1.100 1.100-5.500 5.500z`,
  off: `${RING}M5.300 5h1.900v6H5.300zM8.800 5h1.900v6H8.800z`,
  healthy: `${RING}M4.200 8.300l1.200-1.200L7 8.700l3.600-3.600 1.200 1.200L7 11.100z`,
};
export const SEVERITY_TONES = { critical: "fault", warning: "anomaly", info: "no_data" };

export function icon(status) {
  return h(
    `svg.icon.${status}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    h("path", { d: SHAPES[status], "fill-rule": "evenodd" }),
  );
}

export function badge(status, text = heading(status)) {
  return h(`span.badge.${status}`, icon(status), text);
}

/** `changes` is a list of [time, status, name if other than the status]. A worse status is a taller bar. */
export function timeline(changes, [from, to]) {
  const share = (time) => (100 * (Math.min(Math.max(time, from), to) - from)) / Math.max(to - from, 1);
  const spans = changes
    .map(([start, status, name], place) => ({ start, end: changes[place + 1]?.[0] ?? to, status, name }))
    .filter((span) => span.status && span.end >= from);
  const describe = (span) => `${spoken(span.name ?? span.status)} from ${when(span.start)}`;
  return h(
    "div.timeline",
    { role: "img", "aria-label": spans.slice(-5).map(describe).join(", ") || "No readings" },
    spans.map((span) =>
      h(`span.${span.status}`, {
        title: describe(span),
        style: `right:${100 - share(span.end)}%;width:${share(span.end) - share(span.start)}%`,
      }),
    ),
  );
}

export function timelineKey() {
  return h(
    "ul.key",
    { "aria-label": "Key to the timelines" },
    Object.keys(SHAPES).map((status) => h("li", h("span.timeline", h(`span.${status}`)), heading(status))),
  );
}
