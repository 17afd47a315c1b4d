// The schedules: what each starts, when next, and what it started last.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { listLink } from "../lib/words.js";
import { addSchedule, pauseSchedule, removeSchedule, resumeSchedule } from "../parts/scheduling.js";
import { badge, empty, heading, instanceName, table, when } from "../parts/bits.js";
import { json } from "../parts/value.js";

export const schedulesPage = () => ({ title: "Schedules", load: () => get("schedules"), view });

function view({ schedules }) {
  const add = (text, tone) => h("button", { class: tone, onclick: addSchedule }, text);
  const none = empty(
    "No schedules yet",
    h("p", "A schedule starts a flow at the times of a cron expression."),
    add("Add the first", "primary"),
  );
  return [
    heading("Schedules", h("div.aside", add("Add a schedule…"))),
    h(
      "div.card",
      schedules.length
        ? table(["Name", "State", "Starts", "When", "Next", "Last run", "#"], schedules.map(row))
        : none,
    ),
  ];
}

function row(schedule) {
  const { id, flow, fields, cron, zone, overlap, catchUp, paused, problem, nextAt, last } =
    schedule;
  const button = (text, act) =>
    h("button.small", { "aria-label": `${text} ${id}`, onclick: () => act(schedule) }, `${text}…`);
  return [
    id,
    h("a.name", { href: listLink({ prefix: `${id}:` }) }, id),
    problem
      ? [badge("stopped", "cannot start"), h("div.problem", problem)]
      : paused
        ? badge("plain", "paused")
        : badge("done", "active"),
    [flow, Object.keys(fields ?? {}).length > 0 && json("Fields", fields)],
    [
      h("code", cron),
      h(
        "div.hint",
        [zone, overlap && "may overlap", catchUp && "catches up"].filter(Boolean).join(" · "),
      ),
    ],
    nextAt ? when(nextAt) : h("span.hint", "–"),
    last ? instanceName(last) : h("span.hint", "none yet"),
    h(
      "div.buttons",
      paused ? button("Resume", resumeSchedule) : button("Pause", pauseSchedule),
      button("Remove", removeSchedule),
    ),
  ];
}
