// What a person can do to instances. Each action says first what it will do, and is safe to try
// again: a start has its name, and a message its key, from the moment the dialog opens.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { body, pretty, quote } from "../lib/json.js";
import { typesOf } from "../lib/versions.js";
import { count, instanceLink, isAlive, plural } from "../lib/words.js";
import { reporting } from "./bits.js";
import { confirm } from "./dialog.js";
import { labelled, valueForm } from "./form.js";
import { box, check, given, named, pick, pickFlow } from "./inputs.js";

const LISTED = 5;

const unique = () =>
  [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("");

export const startInstance = reporting(async (first) => {
  const flow = await pickFlow(first);
  if (!flow) return;
  const name = box({ placeholder: `console-${unique()}` });
  confirm({
    title: "Start a flow",
    says: "This starts an instance on the newest version, and its steps run for real. The same name with the same fields gives the same instance, never a second.",
    form: [h("div.pair", flow.chooser, labelled("Name", "optional", name)), flow.slot],
    verb: "Start",
    async act() {
      const id = name.value || name.placeholder;
      const started = await post(
        "instances",
        {},
        body({ flow: quote(flow.select.value), id: quote(id), fields: flow.read() }),
      );
      location.hash = instanceLink(id);
      return started.created ? `Started ${id}` : `${id} was there already, so nothing was started`;
    },
  });
});

export const send = reporting(async ({ id, flow, version }, first) => {
  const { inboxes } = (await typesOf(version)).flows.find((each) => each.name === flow);
  const inbox = pick(
    "Inbox",
    "Message",
    Object.entries(inboxes).map(([name, it]) => [name, it.message]),
    first,
  );
  const key = box({ placeholder: `console-${unique()}` });
  confirm({
    title: "Send a message",
    says: [
      "This puts a message in an inbox of ",
      named(id),
      ", where it is kept until the flow reads it. It cannot be taken back. A key that was used before sends nothing.",
    ],
    form: [h("div.pair", inbox.chooser, labelled("Key", "optional", key)), inbox.slot],
    verb: "Send",
    async act() {
      const to = { id, inbox: inbox.select.value };
      const letter = body({ message: inbox.read(), key: quote(key.value || key.placeholder) });
      if (inboxes[to.inbox].reply) {
        const answer = await post("instances/-/inboxes/-/ask", { ...to, wait: "5s" }, letter);
        return "reply" in answer
          ? `It replied ${pretty(answer.reply).slice(0, 500)}`
          : "Delivered; it has not replied yet";
      }
      const { sent } = await post("instances/-/inboxes/-", to, letter);
      return sent === "already" ? "That key was used before, so nothing was sent" : "Delivered";
    },
  });
});

const stepIn = (verb, id, texts, done) =>
  post(`instances/-/${verb}`, { id }, body(texts)).then(() => done);

function undoList({ undos, omitted }) {
  const more = undos.slice(LISTED).length + (omitted.undos ?? 0);
  return h(
    "ol.mono",
    undos.slice(0, LISTED).map((undo) => h("li", undo)),
    more > 0 && h("li", `and ${count(more)} more`),
  );
}

export function cancel(instance) {
  const [reason, now] = [
    box({ placeholder: "cancelled" }),
    check("Do not leave it to the flow, even if it listens"),
  ];
  const children = instance.children.filter(isAlive);
  confirm({
    title: "Cancel this instance",
    says: [
      h(
        "p",
        "No new step of ",
        named(instance.id),
        " will start, and those under way will finish. ",
        children.length > 0 && "Its children will be cancelled too. ",
        instance.undos.length
          ? "It ends as failed, after these undos have run:"
          : "It has noted nothing to undo so far, and ends as failed.",
      ),
      instance.undos.length > 0 && undoList(instance),
      h(
        "p",
        "A flow that listens for its cancellation is told the reason instead, and decides for itself.",
      ),
    ],
    form: [labelled("Reason", "optional", reason), now.node],
    verb: "Cancel it",
    isGrave: true,
    act: () =>
      stepIn("cancel", instance.id, { reason: given(reason), now: now.read() }, "Cancelling"),
  });
}

export const resume = ({ id }) =>
  confirm({
    title: "Resume this instance",
    says: [
      h(
        "p",
        named(id),
        " will try again from its last good state, on the newest code that fits. No finished step runs again.",
      ),
      h(
        "p",
        "A step that failed runs again under the same key, unless it is Settled: then the flow is given Unknown. If the cause is still there, it will stop again.",
      ),
    ],
    verb: "Resume",
    act: () => stepIn("resume", id, {}, "Resumed"),
  });

export const answer = reporting(async ({ id, version }, step) => {
  const declared = (await typesOf(version)).steps[step.name];
  const value = valueForm("Answer", declared.answer);
  const result = () => (declared.settled ? body({ Done: value.read() }) : value.read());
  confirm({
    title: `Answer ${step.name} by hand`,
    says: [
      h(
        "p",
        named(id),
        " will go on as if attempt ",
        step.attempt,
        " of ",
        named(step.name),
        " had given this",
        declared.settled && ", as Done",
        ". The step is not run again, and an answer of its own that comes later is not used.",
      ),
      h("p", "Find out first what really happened, under its key ", h("code", step.key), "."),
    ],
    form: value.node,
    verb: "Answer",
    act: () => stepIn("answer", id, { key: quote(step.key), value: result() }, "Answered"),
  });
});

export function end(instance) {
  const reason = box({ placeholder: "ended by hand" });
  const undos = instance.undos.length + (instance.omitted.undos ?? 0);
  confirm({
    title: "End this instance",
    says: [
      h(
        "p",
        named(instance.id),
        " will be closed as it is, as failed, for good. None of its code runs, and nothing is undone.",
      ),
      undos > 0 && [
        h("p", `It leaves ${plural(undos, "undo")} not run; to run them, cancel it instead:`),
        undoList(instance),
      ],
    ],
    form: labelled("Reason", "optional", reason),
    verb: "End it",
    isGrave: true,
    act: () => stepIn("end", instance.id, { reason: given(reason) }, "Ended"),
  });
}
