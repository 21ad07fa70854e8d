// Numbers, times and names as an operator would say them.

const LOCALE = "en-GB";
const DAY_MS = 86_400_000;
const formats = {};

export let timeZone;

/** Live stacks are shown in the viewer's time, logs in UTC. */
export function useTimeZone(isLog) {
  const zone = isLog ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (zone === timeZone) return;
  timeZone = zone;
  formats.clock = new Intl.DateTimeFormat(LOCALE, { timeZone, timeStyle: "medium" });
  formats.date = new Intl.DateTimeFormat(LOCALE, { timeZone, dateStyle: "medium" });
}

/** The time of day, with the date unless that is today. */
export function when(ms) {
  const date = formats.date.format(ms);
  return date === formats.date.format(Date.now())
    ? formats.clock.format(ms)
    : `${date}, ${formats.clock.format(ms)}`;
}

export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return ms < 2 * DAY_MS ? `${+(seconds / 3600).toFixed(1)} h` : `${Math.round(ms / DAY_MS)} days`;
}

export function quantity(value, unit = "") {
  if (value === null || value === undefined) return "–";
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return `${value.toLocaleString(LOCALE, digits)} ${unit}`.trim();
}

export function percent(share) {
  return share === null || share === undefined ? "–" : `${Math.round(share * 100)}%`;
}

export function count(number, noun) {
  return `${number.toLocaleString(LOCALE)} ${noun}${number === 1 ? "" : "s"}`;
}

/** hydrogen_leak as "hydrogen leak". */
export function spoken(name) {
  return name.replaceAll("_", " ");
}

export function heading(name) {
  return name.charAt(0).toUpperCase() + spoken(name).slice(1);
}
