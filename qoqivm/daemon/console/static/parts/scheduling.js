// What a person can do to schedules. Each action says first what it will do.

import { post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { body } from "../lib/json.js";
import { reporting } from "./bits.js";
import { confirm } from "./dialog.js";
import { labelled } from "./form.js";
import { box, check, given, named, pickFlow } from "./inputs.js";

export const addSchedule = reporting(async () => {
  const flow = await pickFlow();
  if (!flow) return;
  const [id, cron, zone] = [
    box({ required: true }),
    box({ required: true, placeholder: "0 9 * * MON-FRI" }),
    box({ value: "UTC", required: true }),
  ];
  const overlap = check("Start even while the last run is alive");
  const catchUp = check("After an outage, start every run that was missed");
  confirm({
    title: "Add a schedule",
    says: "This starts an instance each time the expression falls due, once however many daemons run. It replaces any schedule of the same name.",
    form: [
      h("div.pair", labelled("Name", "", id), flow.chooser),
      h("div.pair", labelled("When", "cron", cron), labelled("Time zone", "", zone)),
      flow.slot,
      overlap.node,
      catchUp.node,
    ],
    verb: "Add",
    async act() {
      const plan = {
        id: given(id),
        flow: given(flow.select),
        cron: given(cron),
        zone: given(zone),
      };
      await post(
        "schedules",
        {},
        body({ ...plan, fields: flow.read(), overlap: overlap.read(), catchUp: catchUp.read() }),
      );
      return "Added";
    },
  });
});

const scheduleAction =
  (verb, does, act) =>
  ({ id }) =>
    confirm({
      title: `${verb} this schedule`,
      says: [named(id), does],
      verb,
      isGrave: verb === "Remove",
      act: () => act({ id }),
    });

export const pauseSchedule = scheduleAction(
  "Pause",
  " will start nothing until it is resumed. Its instances go on.",
  (query) => post("schedules/-/pause", query).then(() => "Paused"),
);

export const resumeSchedule = scheduleAction(
  "Resume",
  " will start instances again from now on. Runs that fell in the pause are not made up.",
  (query) => post("schedules/-/resume", query).then(() => "Resumed"),
);

export const removeSchedule = scheduleAction(
  "Remove",
  " will be removed for good. Its instances go on.",
  (query) => remove("schedules/-", query).then(() => "Removed"),
);
