import { writeFileSync } from "node:fs";
import { listen } from "./listen.ts";
import * as q from "./probe_qi.ts";

const probe: q.ProbeSteps = {
  echo: async (_, sample) => sample,

  introduce(call, figure, by) {
    if (figure.kind !== "Rect") throw new Error("not a Rect");
    const facts = [call.key, call.attempt, call.instance, call.version, call.deadline.getTime(), call.token];
    return [...facts, figure.value[0] - figure.value[1] + by].map(String);
  },

  rest: () => console.log("resting"),

  act(call, how) {
    if (how === "retry") throw new q.Retry("busy", 2000);
    if (how === "fail") throw new q.Failed("no such account");
    if (how === "later") {
      writeFileSync("later.txt", `${call.key} ${call.attempt} ${call.token}`);
      throw new q.Later();
    }
    if (how === "misfit") return { kind: "Label", value: { text: "\ud800", colour: null } };
    throw new Error("boom");
  },

  async drive(_, url, token, name) {
    const [daemon, seen] = [{ url, token }, [] as string[]];
    await q.tallyFlow.start(daemon, name, { start: 2n ** 53n });
    for (const instance of [name, "nobody"]) {
      await q.tallyFlow.result(daemon, instance, 0).catch((refusal: q.DaemonError) => seen.push(refusal.code));
    }
    await q.tallyAmountsInbox.send(daemon, name, 1n, "m");
    const reply = await q.tallyQuestionsInbox.ask(daemon, name, "DarkBlue", "q", 20_000);
    const result = await q.tallyFlow.result(daemon, name, 20_000);
    if (reply.kind !== "Label" || result.kind !== "Ok") throw new Error("wrong variant");
    return [...seen, reply.value.text, reply.value.colour!, String(result.value)];
  },

  finish: (_, url, key, attempt, token) =>
    q.actStep.answer({ url }, { key, attempt: Number(attempt), token }, { kind: "Rect", value: [2n, 3n] }),
};

listen(Number(process.env.PORT), q.probeHandler(process.env.SECRET!, probe));
