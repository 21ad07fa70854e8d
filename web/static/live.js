// The live page: asks the server once a second, while it is in view.

import { Controls } from "./controls.js";
import { DATA } from "./data.js";
import { fill, h } from "./dom.js";
import { count, when } from "./format.js";
import { link } from "./route.js";
import { Shell } from "./shell.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;

class Unreachable extends Error {}

async function ask(path, options = {}) {
  try {
    const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    if (response.ok) return await response.json();
  } catch (error) {
    throw new Unreachable(path, { cause: error });
  }
  throw new Unreachable(path);
}

const server = {
  fleet: (query) => ask(`fleet?${new URLSearchParams(query)}`),
  stack: (query) => ask(`stack?${new URLSearchParams(query)}`),
};
const shell = new Shell(server, showConnection);
const controls = DATA.simulated && new Controls(inject);
const notices = h("div.part");
let lastFleet;
let heard = Date.now();

async function inject(stack, state) {
  const headers = { "Content-Type": "application/json" };
  await ask("inject", { method: "POST", headers, body: JSON.stringify({ stack, state }) });
}

/** Replays are never mixed with live stacks: the page shows one or the other, and says which. */
function runChooser(run) {
  const option = (value, text, disabled) =>
    h("option", { value, selected: value === run && "", disabled }, text);
  const onchange = (event) => (location.hash = link({ run: event.target.value }));
  return (
    lastFleet?.replays.length > 0 &&
    h(
      "select",
      { "data-key": `${run} ${lastFleet.replays}`, "aria-label": "Live stacks or a replay", onchange },
      option("", `Live: ${count(lastFleet.live_stacks, "stack")}`, !lastFleet.live_stacks && ""),
      lastFleet.replays.map((name) => option(name, `Replay: ${name}`)),
    )
  );
}

function showConnection({ run = "", stack }, fleet, error) {
  if (error && !(error instanceof Unreachable)) reportError(error);
  if (!error) heard = Date.now();
  lastFleet = fleet ?? lastFleet;
  if (fleet && !run && !fleet.live_stacks && fleet.replays.length)
    location.replace(link({ run: fleet.replays[0] }));
  const [tone, state] = error
    ? ["fault", "Not connected"]
    : run
      ? ["no_data", "Replay"]
      : ["healthy", "Live"];
  fill(shell.tools, runChooser(run), h(`span.connection.${tone}`, state));
  fill(
    notices,
    error &&
      h(
        "p.notice.fault",
        { role: "alert" },
        `No answer from pemwatch since ${when(heard)}. What you see is out of date.`,
      ),
    run && h("p.notice", h("b", "Replay "), h("bdi", run), ". These are recorded readings, not live stacks."),
    DATA.notice && h("p.notice", DATA.notice),
  );
  document.body.classList.toggle("stale", Boolean(error));
  if (fleet && !run)
    document.title = `${fleet.needing_attention ? `(${fleet.needing_attention}) ` : ""}${DATA.title} · pemwatch`;
  if (controls && !error)
    ask("simulated").then(
      (simulated) => controls.update(simulated, stack),
      () => {},
    );
}

shell.above.append(notices);
if (controls) shell.above.append(controls.element);
await shell.start();
for (;;) {
  await new Promise((resume) => setTimeout(resume, POLL_MS));
  // A hidden fleet page still counts incidents in its tab's title.
  if (!document.hidden || !shell.route.stack) await shell.refresh();
}
