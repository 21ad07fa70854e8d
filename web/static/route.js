// The address after # says what is shown, so that links, Back and bookmarks work, also in a report.

/** {run, stack, incident}, each there or not. */
export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function link(route) {
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}
