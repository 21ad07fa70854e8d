// The demo's controls.

import { PLANT } from "./data.js";
import { fill, h } from "./dom.js";
import { heading, spoken } from "./format.js";

export class Controls {
  #stacks = h("select");
  #truth = h("p.quiet", { role: "status" });

  /** `inject(stack, state)` starts a state, or repairs the stack if that is null. */
  constructor(inject) {
    const button = (text, state) => h("button", { onclick: () => inject(this.#stacks.value, state) }, text);
    const group = (label, states) =>
      states.length > 0 &&
      h(
        "span.group",
        { role: "group", "aria-label": label },
        h("span.quiet", label),
        states.map(({ name }) => button(heading(name), name)),
      );
    const [, ...abnormal] = PLANT.states;
    this.element = h(
      "details.controls",
      { open: matchMedia("(min-width: 721px)").matches && "" },
      h("summary", "Try it: inject a fault or a look-alike"),
      h(
        "div.bar",
        h("label.group", h("span.quiet", "Stack"), this.#stacks),
        group(
          "Fault",
          abnormal.filter(({ fault }) => fault),
        ),
        group(
          "Look-alike",
          abnormal.filter(({ fault }) => !fault),
        ),
        button("Repair", null),
      ),
      this.#truth,
    );
  }

  /** `simulated` holds each stack's true state. */
  update(simulated, openStack) {
    fill(
      this.#stacks,
      Object.keys(simulated).map((name) => h("option", { "data-key": name, value: name }, name)),
    );
    if (openStack !== this.openStack && openStack in simulated) this.#stacks.value = openStack;
    this.openStack = openStack;
    const afoot = Object.entries(simulated).filter(([, state]) => state !== PLANT.states[0].name);
    const truth =
      afoot.map(([stack, state]) => `${spoken(state)} on ${stack}`).join(", ") || "normal running";
    fill(this.#truth, `In the simulator now: ${truth}. The monitor sees only the sensors.`);
  }
}
