// The overview: what needs a person first, then how much is going on, and what carries it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { roughly } from "../lib/json.js";
import { refresh } from "../lib/live.js";
import { STATUSES, capital, count, listLink, sum } from "../lib/words.js";
import { startInstance } from "../parts/actions.js";
import {
  badge,
  card,
  choice,
  command,
  empty,
  heading,
  instanceName,
  note,
  table,
  when,
} from "../parts/bits.js";
import { chart } from "../parts/chart.js";
import { cut } from "../parts/value.js";

const STOPPED_SHOWN = 5;
const HOUR_MS = 3_600_000;
const SPANS = [
  { name: "10 min", ms: HOUR_MS / 6, bucket: "10s" },
  { name: "Hour", ms: HOUR_MS, bucket: "1m" },
  { name: "Day", ms: 24 * HOUR_MS, bucket: "30m" },
  { name: "Week", ms: 168 * HOUR_MS, bucket: "4h" },
];

let chosenSpan = SPANS[1];

export const overviewPage = () => ({ title: "Overview", load, view });

async function load() {
  const span = chosenSpan;
  const [{ counts }, { flows }, { instances: stopped }, activity, health] = await Promise.all([
    get("counts"),
    get("flows"),
    get("instances", { status: "stopped", limit: STOPPED_SHOWN }),
    get("activity", { last: `${span.ms}ms`, bucket: span.bucket }),
    get("health"),
  ]);
  const startable = new Set(flows.map((flow) => flow.name));
  const byFlow = new Map([...[...startable].map((name) => [name, {}]), ...Object.entries(counts)]);
  return { byFlow, startable, stopped, activity, span, health };
}

function view({ byFlow, startable, stopped, activity, span, health }) {
  const total = (status) => sum([...byFlow.values()].map((counts) => counts[status] ?? 0));
  const tile = (status) =>
    h(
      "a.tile",
      { href: listLink({ status }), class: `${status} ${total(status) ? "some" : "none"}` },
      h("span", capital(status)),
      h("strong", count(total(status))),
    );
  const spans = choice(
    "Span",
    SPANS.map((each) => [each, each.name]),
    span,
    (each) => refresh((chosenSpan = each)),
  );
  const nothingYet = empty(
    "Nothing is deployed yet",
    h("p", "Deploy a program, and its flows can be started from here."),
    command("qoqivm deploy examples/expense.qi"),
  );
  return [
    heading("Overview"),
    byFlow.size === 0
      ? h("div.card", nothingYet)
      : [
          h("div.tiles", { "data-key": "tiles" }, STATUSES.map(tile)),
          stopped.length > 0 && stoppedCard(stopped, total("stopped")),
          h(
            "div.halves",
            { "data-key": "flows" },
            card("Activity", h("span.aside", spans), chart(activity, span.ms)),
            flowsCard(byFlow, startable),
          ),
        ],
    h("div.halves", { "data-key": "health" }, queuesCard(health), daemonsCard(health)),
  ];
}

function stoppedCard(stopped, total) {
  const row = ({ id, flow, stopped: why, updatedAt }) => [
    id,
    instanceName(id),
    flow,
    [h("span.code-name", why?.code), cut(why?.message ?? "", 160)],
    h("span.mono.hint", why?.at),
    when(updatedAt),
  ];
  const all = h(
    "a.aside",
    { href: listLink({ status: "stopped" }) },
    total > stopped.length ? `See all ${count(total)}` : "See in the list",
  );
  return card(
    "Stopped, and waiting for you",
    all,
    table(["Name", "Flow", "Why", "Where", "Since#"], stopped.map(row)),
  );
}

function flowsCard(byFlow, startable) {
  const cell = (flow, status, n) =>
    n
      ? h("a.figure", { href: listLink({ flow, status }), class: status }, count(n))
      : h("span.hint", "–");
  const row = ([flow, counts]) => [
    flow,
    h("a.name", { href: listLink({ flow }) }, flow),
    ...STATUSES.map((status) => cell(flow, status, counts[status])),
    startable.has(flow) &&
      h(
        "button.small",
        { "aria-label": `Start ${flow}`, onclick: () => startInstance(flow) },
        "Start",
      ),
  ];
  const stoppedFirst = [...byFlow].sort(
    ([a, x], [b, y]) => (y.stopped ?? 0) - (x.stopped ?? 0) || a.localeCompare(b),
  );
  return card(
    "Flows",
    null,
    table(["Flow", ...STATUSES.map((status) => `${capital(status)}#`), "#"], stoppedFirst.map(row)),
  );
}

function queuesCard({ daemons }) {
  const reports = Map.groupBy(
    daemons.flatMap((daemon) => Object.entries(daemon.queues ?? {})),
    ([name]) => name,
  );
  const row = ([name, entries]) => {
    const each = entries.map(([, report]) => report);
    const [{ concurrency, perSecond }, down] = [each[0], each.find((report) => report.down)?.down];
    const limits = [
      concurrency && `${count(concurrency)} at once`,
      perSecond && `${count(roughly(perSecond))}/s`,
    ];
    return [
      name,
      h("span.name", name),
      down ? [badge("stopped", "down"), h("div.problem", cut(down, 200))] : badge("done", "up"),
      limits.filter(Boolean).join(", ") || h("span.hint", "none"),
      count(sum(each.map((report) => report.running))),
      count(sum(each.map((report) => report.heldBack))),
    ];
  };
  const none = note(
    "No queues. To have your application carry out steps, add ",
    h("code", "[queues.NAME]"),
    " to ",
    h("code", "qoqivm.toml"),
    ".",
  );
  return card(
    "Queues",
    null,
    reports.size
      ? table(["Queue", "State", "Limits", "Running#", "Held back#"], [...reports].map(row))
      : none,
  );
}

function daemonsCard({ daemons, store }) {
  const row = ({ id, host, pid, release, since, held, writes }) => [
    id,
    pid ? [h("span.name", host), h("span.hint", ` pid ${pid}`)] : h("span.hint", "starting"),
    release,
    when(since),
    count(held ?? 0),
    count(writes ?? 0),
  ];
  const kind = h("span.aside", store === "postgres" ? "on Postgres" : "on SQLite");
  return card(
    "Daemons",
    kind,
    table(["Daemon", "Release", "Started", "In memory#", "Writes#"], daemons.map(row)),
  );
}
