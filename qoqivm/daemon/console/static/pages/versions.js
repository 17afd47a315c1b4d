// The versions, with what stays on each and why; and one version's source.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sourcesOf } from "../lib/versions.js";
import { capital, count, listLink, plural, sum, versionLink } from "../lib/words.js";
import {
  badge,
  card,
  choice,
  command,
  empty,
  heading,
  note,
  table,
  versionName,
  when,
} from "../parts/bits.js";
import { SourceView } from "../parts/source.js";

const EVERY_MS = 5_000; // the daemon judges every place where an instance sleeps

export const versionsPage = () => ({
  title: "Versions",
  everyMs: EVERY_MS,
  load: () => get("versions"),
  view: ({ versions }) => [
    heading("Versions"),
    versions.length
      ? byProgram(versions).map(versionCard)
      : h(
          "div.card",
          empty(
            "Nothing is deployed yet",
            h("p", "Each deploy makes a version."),
            command("qoqivm deploy FILE.qi"),
          ),
        ),
  ],
});

const byProgram = (versions) => [...Map.groupBy(versions, (each) => each.entry).values()].flat();

function fate({ newest, instances, stays }) {
  const staying = sum(stays.map((stay) => stay.count));
  if (newest) return "New instances start here.";
  if (!instances) return "No live instance uses it. It is removed once its ended instances are.";
  const moving =
    instances > staying &&
    `${plural(instances - staying, "instance")} will move to the newest version. `;
  return [
    moving,
    staying > 0 && `${plural(staying, "instance")} will stay here, and go on working:`,
  ];
}

function versionCard(version) {
  const flow = (name) => h("a", { href: listLink({ flow: name }) }, name);
  const row = (stay, index) => [
    index,
    flow(stay.flow),
    capital(stay.reason),
    stay.file && h("span.mono.hint", `${stay.file}:${stay.line}`),
    count(stay.count),
  ];
  return h(
    "section.card",
    { "aria-label": version.version, "data-key": version.version },
    h(
      "header",
      h("h2", version.entry),
      versionName(version.version),
      version.newest ? badge("done", "newest") : badge("plain", "older"),
      h(
        "span.aside",
        plural(version.instances, "live instance"),
        " · deployed ",
        when(version.deployedAt),
      ),
    ),
    note(h("span.flows", version.flows.map(flow)), fate(version)),
    version.stays.length > 0 &&
      table(["Flow", "Why it stays", "Where", "Instances#"], version.stays.map(row)),
  );
}

export function versionPage(version, query) {
  const source = new SourceView();
  return {
    title: `Version ${version}`,
    async load() {
      await get("whoami"); // the source is fetched only once, so this is how an outage is seen
      return sourcesOf(version);
    },
    view({ entry, lines }) {
      const file = Object.hasOwn(lines, query.file) ? query.file : entry;
      const open = (name) =>
        (location.hash = `${versionLink(version)}?${new URLSearchParams({ file: name })}`);
      const files = choice(
        "File",
        Object.keys(lines).map((name) => [name, name]),
        file,
        open,
      );
      return [
        heading(["Version ", h("span.mono", version)]),
        h("div.tall", card("Source", files, source.draw(file, lines[file], []))),
      ];
    },
  };
}
