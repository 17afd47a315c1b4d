// One instance, as its own source code: where it stands, what it holds, and how it got there.

import { Refusal, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { roughly } from "../lib/json.js";
import { sourcesOf, typesOf } from "../lib/versions.js";
import { capital, count, isAlive, length, listLink, plural } from "../lib/words.js";
import * as actions from "../parts/actions.js";
import { badge, card, copyButton, instanceName, versionName, when } from "../parts/bits.js";
import { Tasks } from "../parts/tasks.js";
import { History } from "../parts/timeline.js";
import { inFull, isCut, json, longText, seeAll, showWhole } from "../parts/value.js";

const LISTED_BY_THE_API = 200;
const STEP_STATES = {
  held: ["plain", "held back"],
  retrying: ["waiting", "will retry"],
  running: ["running", "running"],
  later: ["waiting", "answers later"],
  answered: ["done", "answered"],
  stuck: ["stopped", "stuck"],
};

export function instancePage(id) {
  const [tasks, history] = [new Tasks(), new History()];
  return {
    title: id,
    watch: id,
    drawn: tasks.reveal,
    async load() {
      const instance = await get("instances/-", { id });
      const [program] = await Promise.all([programOf(instance), history.load(instance)]);
      return { instance, ...program };
    },
    view({ instance, sources, inboxes = [] }) {
      const [source, timeline] = [
        sources && tasks.sourceCard(instance, sources),
        history.timelineCard(instance),
      ];
      return [
        head(instance, inboxes),
        banners(instance),
        h(
          "div.columns",
          { "data-key": "columns" },
          h("div.column", isAlive(instance) ? [source, timeline] : [timeline, source]),
          h(
            "div.column",
            "result" in instance && card("Result", null, json("Result", instance.result)),
            instance.tasks.length > 0 && tasks.tasksCard(instance, sources?.lines ?? {}),
            steps(instance),
            messages(instance),
            undos(instance),
            children(instance),
            history.outputCard(),
            card("Fields", null, json("Fields", instance.fields)),
          ),
        ),
      ];
    },
  };
}

/** An instance whose version cannot be read is still shown, so that it can be ended. */
async function programOf({ version, flow }) {
  try {
    const [sources, { flows }] = await Promise.all([sourcesOf(version), typesOf(version)]);
    return { sources, inboxes: Object.keys(flows.find((each) => each.name === flow).inboxes) };
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return {};
    throw error;
  }
}

function head(instance, inboxes) {
  const { id, flow, status, parent, createdAt, updatedAt, wakeAt } = instance;
  const fact = (name, ...value) => h("div", h("dt", name), h("dd", value));
  const button = (text, tone, act) =>
    h("button", { class: tone, "data-key": text, onclick: act }, text);
  const awaited = inboxes.find((name) =>
    instance.next.some(({ command }) => command.endsWith(` ${name} MESSAGE`)),
  );
  return h(
    "div.instance-head",
    { "data-key": "head" },
    h(
      "div.heading",
      h("h1.name", id),
      copyButton(id, "Copy the name"),
      h("span", { role: "status", "aria-label": "Status" }, badge(status)),
      isAlive(instance) &&
        h(
          "div.aside.buttons",
          status === "stopped" && button("Resume…", "primary", () => actions.resume(instance)),
          inboxes.length > 0 &&
            button("Send a message…", awaited && "primary", () => actions.send(instance, awaited)),
          button("Cancel…", "", () => actions.cancel(instance)),
          button("End…", "", () => actions.end(instance)),
        ),
    ),
    h(
      "dl.facts",
      fact("Flow", h("a", { href: listLink({ flow }) }, flow)),
      parent !== undefined && fact("Parent", instanceName(parent)),
      fact("Started", when(createdAt)),
      isAlive(instance)
        ? fact("Changed", when(updatedAt))
        : [fact("Ended", when(updatedAt)), fact("Took", length(updatedAt - createdAt))],
      wakeAt && fact("Wakes", when(wakeAt)),
    ),
  );
}

function banners(instance) {
  const { stopped, blockedBy, cancelling, cancelled, stays, movesTo, unreadable } = instance;
  const banner = (tone, title, ...text) =>
    h(
      "section.banner",
      { class: tone, "aria-label": title, "data-key": title },
      h("h2", title),
      text,
    );
  const said = (text) => h("p.said", longText("Reason", text));
  const details =
    stopped?.details &&
    h("button.link", { onclick: () => showWhole("Details", stopped.details) }, "Details");
  return [
    stopped &&
      banner(
        "stopped",
        "Stopped",
        h("p.said", h("span.code-name", stopped.code), longText("Message", stopped.message)),
        h(
          "p.hint",
          stopped.at && [h("span.mono", stopped.at), " · "],
          "Nothing is lost. Put the cause right, by a deploy if need be, and resume it. ",
          details,
        ),
      ),
    unreadable && banner("stopped", "Its state cannot be read", said(unreadable)),
    blockedBy.length > 0 &&
      banner(
        "waiting",
        "It waits for an instance that has stopped",
        blockedBy
          .slice(0, 5)
          .map((other) =>
            h(
              "p.said",
              instanceName(other.id),
              ": ",
              longText("Message", other.stopped?.message ?? ""),
            ),
          ),
      ),
    cancelling !== undefined && banner("failed", "Being cancelled", said(cancelling)),
    cancelled !== undefined && banner("failed", "Ended early", said(cancelled)),
    stays &&
      banner(
        "plain",
        "It stays on an older version",
        h(
          "p.said",
          capital(stays.reason),
          " ",
          stays.file && h("span.mono.hint", `${stays.file}:${stays.line}`),
        ),
      ),
    movesTo &&
      banner(
        "plain",
        "A newer version fits",
        h("p", "It moves to ", versionName(movesTo), " when it next runs, if not before."),
      ),
  ];
}

function listCard(title, items, omitted, draw) {
  const size =
    omitted === undefined && items.length >= LISTED_BY_THE_API
      ? `the first ${items.length}`
      : count(items.length + (omitted ?? 0));
  return (
    items.length > 0 &&
    card(
      title,
      h("span.aside", size),
      h(
        "ul.entries",
        items.map(draw),
        omitted > 0 && h("li.hint", `and ${plural(omitted, "other")}`),
      ),
    )
  );
}

function progress({ attempt, state, dueAt }) {
  if (!attempt) return "no attempt yet";
  const coming = { retrying: "again", running: "times out", later: "times out" }[state];
  const isAhead = dueAt && roughly(dueAt) > Date.now();
  return [`attempt ${attempt}`, coming && isAhead && [` · ${coming} `, when(dueAt)]];
}

function steps(instance) {
  async function showArguments({ key, name, arguments: seen }) {
    const fresh = (await inFull(instance)).steps.find((step) => step.key === key);
    showWhole(`The arguments of ${name}`, (fresh?.arguments ?? seen).join("\n\n"));
  }
  return listCard("Steps under way", instance.steps, instance.omitted.steps, (step) =>
    h(
      "li",
      { "data-key": step.key },
      h(
        "div.spread",
        h(
          "code.grows",
          h("strong", step.name),
          `(${step.arguments.join(", ")}) `,
          step.arguments.some(isCut) && seeAll(() => showArguments(step)),
        ),
        badge(...STEP_STATES[step.state]),
      ),
      step.problem &&
        h(
          "p.problem",
          longText("Problem", step.problem),
          " ",
          step.details &&
            h("button.link", { onclick: () => showWhole("Details", step.details) }, "Details"),
        ),
      h(
        "div.spread",
        h("span.hint.grows", progress(step)),
        copyButton(step.key, "Copy its key"),
        step.attempt > 0 &&
          step.state !== "answered" &&
          isAlive(instance) &&
          h("button.small", { onclick: () => actions.answer(instance, step) }, "Answer…"),
      ),
    ),
  );
}

const messages = (instance) =>
  listCard("Unread messages", instance.messages, undefined, ({ inbox, key, at, message }) =>
    h(
      "li",
      h("div.spread", h("strong", inbox), h("span.hint.grows", key), when(at)),
      json("Message", message),
    ),
  );

const undos = (instance) =>
  listCard("Undos, last first", instance.undos, instance.omitted.undos, (undo) =>
    h("li.mono", undo),
  );

const children = (instance) =>
  listCard("Children", instance.children, undefined, ({ id, flow, status }) =>
    h(
      "li.spread",
      { "data-key": id },
      h("span.grows", instanceName(id)),
      h("span.hint", flow),
      badge(status),
    ),
  );
