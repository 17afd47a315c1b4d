// The bar across the top: where to go, whether the daemon is there, the theme, and signing out.

import { signOut } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { redraw, refresh } from "../lib/live.js";
import { startInstance } from "./actions.js";
import { icon, reporting } from "./bits.js";
import { showKeys } from "./keys.js";

const THEME = "qoqivm.theme";
const SECTIONS = {
  "": "Overview",
  instances: "Instances",
  versions: "Versions",
  schedules: "Schedules",
};
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? "";

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
const otherTheme = () => ((root.dataset.theme || systemTheme()) === "dark" ? "light" : "dark");

function switchTheme() {
  // Choosing the system's own theme goes back to following the system.
  root.dataset.theme = otherTheme() === systemTheme() ? "" : otherTheme();
  localStorage.setItem(THEME, root.dataset.theme);
  redraw();
}

const tool = (name, label, onclick) =>
  h("button.tool", { "aria-label": label, title: label, onclick }, icon(name));

/** `state` is "live", "away", or "out" for a browser that is not signed in. */
export function drawBar(section, state) {
  const link = ([to, name]) =>
    h("a", { href: `#/${to}`, "aria-current": to === section && "page" }, name);
  const isIn = state !== "out";
  patch(
    document.getElementById("bar"),
    h("a.brand", { href: "#/" }, h("img", { src: "console/logo.svg", alt: "" }), "qoqivm"),
    h("nav", { "aria-label": "Pages" }, isIn && Object.entries(SECTIONS).map(link)),
    isIn && h("span.connection", { class: state }, state === "live" ? "Live" : "Away"),
    tool(otherTheme(), `Switch to the ${otherTheme()} theme`, switchTheme),
    isIn && [
      tool("keys", "Keyboard shortcuts", showKeys),
      tool(
        "leave",
        "Sign out",
        reporting(() => signOut().then(refresh)),
      ),
      h("button.primary", { onclick: () => startInstance() }, icon("plus"), "Start a flow"),
    ],
  );
}
