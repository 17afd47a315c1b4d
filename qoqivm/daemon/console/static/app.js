// Choose the page for the address, and draw it, or what stands in its way.

import { get, signIn } from "./lib/api.js";
import { h, patch } from "./lib/dom.js";
import { isExact } from "./lib/json.js";
import { follow } from "./lib/live.js";
import { capital } from "./lib/words.js";
import { instancePage } from "./pages/instance.js";
import { listPage } from "./pages/list.js";
import { overviewPage } from "./pages/overview.js";
import { schedulesPage } from "./pages/schedules.js";
import { versionPage, versionsPage } from "./pages/versions.js";
import { drawBar } from "./parts/bar.js";
import { command, empty, toast } from "./parts/bits.js";
import "./parts/keys.js";

const main = document.getElementById("page");
const notice = document.getElementById("notice");

const nowhere = () => ({
  title: "Not found",
  load: () => get("whoami"),
  view: () => empty("There is no such page", h("a", { href: "#/" }, "Go to the overview")),
});

function address() {
  const [, section, name, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  // URLSearchParams decodes what decodeURIComponent would throw at.
  const decoded = new URLSearchParams(`=${name.replace(/[+&]/g, encodeURIComponent)}`).get("");
  return { section, name: decoded, query: Object.fromEntries(new URLSearchParams(query)) };
}

function pageAt({ section, name, query }) {
  switch (section) {
    case "":
      return overviewPage();
    case "instances":
      return name ? instancePage(name) : listPage(query);
    case "versions":
      return name ? versionPage(name, query) : versionsPage();
    case "schedules":
      return schedulesPage();
    default:
      return nowhere();
  }
}

const signInHelp = (why) =>
  empty(
    "Sign in from your terminal",
    why && h("p.problem", capital(why), "."),
    h("p", "This opens the console through a link that works once."),
    command("qoqivm ui"),
  );

function content(page, data, refusal, linkProblem) {
  if (refusal?.status === 401) return signInHelp(linkProblem);
  if (refusal && !refusal.isAway) {
    const heading = refusal.status === 404 ? "Not found" : "This cannot be shown";
    return empty(
      heading,
      h("p", capital(refusal.message)),
      h("a", { href: "#/instances" }, "See all instances"),
    );
  }
  return data
    ? page.view(data)
    : empty(
        "Waiting for the daemon",
        h("p", "If it is not running, start it:"),
        command("qoqivm serve"),
      );
}

/** Gives the reason if the link does not work. A session that is there already goes on. */
async function useLink(code) {
  history.replaceState(null, "", "#/");
  try {
    await signIn(code);
  } catch (refusal) {
    toast(capital(refusal.message));
    return refusal.message;
  }
}

async function navigate() {
  const linkProblem = address().section === "sign-in" ? await useLink(address().name) : undefined;
  const here = address();
  const page = pageAt(here);
  document.title = `${page.title} · qoqivm`;
  follow(page, (data, refusal) => {
    const isAway = refusal?.isAway ?? false;
    drawBar(here.section, refusal?.status === 401 ? "out" : isAway ? "away" : "live");
    patch(
      notice,
      isAway && [
        h("strong", capital(refusal.message), ". "),
        "What you see may be out of date. Trying again…",
      ],
    );
    main.classList.toggle("stale", isAway);
    // Keyed by the page, so that a list whose filters change keeps the caret in its search box.
    const key = `${here.section}/${here.name}`;
    const isNew = main.firstElementChild?.dataset.key !== key;
    patch(main, h("div.page", { "data-key": key }, content(page, data, refusal, linkProblem)));
    if (isNew) {
      scrollTo(0, 0);
      main.focus({ preventScroll: true });
    }
    if (data && !refusal) page.drawn?.();
  });
}

if (isExact) {
  addEventListener("hashchange", navigate);
  navigate();
} else {
  patch(
    main,
    empty(
      "This browser is too old",
      h("p", "It would round 64-bit numbers. Please use a newer one."),
    ),
  );
}
