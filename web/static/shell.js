// The frame around the pages, and the switching between them.

import { DATA, PLANT } from "./data.js";
import { h } from "./dom.js";
import { FleetPage } from "./fleet.js";
import { useTimeZone } from "./format.js";
import { currentRoute } from "./route.js";
import { StackPage } from "./stack.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");

export class Shell {
  tools = h("div.tools"); // in the header
  above = h("div.part");
  below = h("div.part");
  #outlet = h("div");
  #updating = Promise.resolve();

  /** `source` gives the data; `updated(route, fleet, error)` is told of each update. */
  constructor(source, updated) {
    this.source = source;
    this.updated = updated;
    const logo = h(
      "svg.logo",
      { viewBox: "0 0 24 24", "aria-hidden": "true" },
      h("path", { d: "M4 13h4l2.5-6 3 10 2-4H20" }),
    );
    const theme = h("button", {
      onclick: () => this.#setTheme(document.documentElement.dataset.theme !== "dark"),
    });
    this.themeButton = theme;
    document.body.append(
      h(
        "header.top",
        h("a.brand", { href: "#" }, logo, "pemwatch"),
        h("span.quiet.clipped", PLANT.name),
        this.tools,
        theme,
      ),
      h("main.flow", this.above, this.#outlet, this.below),
      h("footer.quiet", "pemwatch advises. It is not a safety interlock."),
    );
    addEventListener("theme", () => this.page?.draw?.());
    addEventListener("beforeprint", () => this.page?.drawEverything?.());
    DARK.onchange = () => this.#setTheme(DARK.matches);
    this.#setTheme(DARK.matches);
  }

  start() {
    addEventListener("hashchange", async () => {
      await this.#open();
      scrollTo(0, 0);
      this.#outlet.querySelector("h1")?.focus({ preventScroll: true });
    });
    return this.#open();
  }

  /** Updates run one after another, so a slow answer cannot overwrite a newer one. */
  refresh() {
    this.#updating = this.#updating.then(async () => {
      const { page, route } = this;
      try {
        this.updated(route, await page.update());
      } catch (error) {
        this.updated(route, null, error);
      }
    });
    return this.#updating;
  }

  #open() {
    const route = (this.route = currentRoute());
    useTimeZone(this.source.isReport || route.run);
    this.page?.destroy?.();
    this.page = new (route.stack ? StackPage : FleetPage)(this.source, route, () => this.refresh());
    this.#outlet.replaceChildren(this.page.element);
    document.title = `${route.stack ?? DATA.title} · pemwatch`;
    return this.refresh();
  }

  #setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.themeButton.textContent = dark ? "Light" : "Dark";
    this.themeButton.ariaLabel = `Switch to the ${dark ? "light" : "dark"} theme`;
    dispatchEvent(new Event("theme"));
  }
}
