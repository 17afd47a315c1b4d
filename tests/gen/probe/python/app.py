import dataclasses
import os
from datetime import timedelta
from typing import Any

import probe_qi as q


class Probe:
    async def echo(self, call: q.Call, sample: q.Sample) -> q.Sample:
        frozen: Any = frozendict(sample.counts)  # it is no dict, but will do for one
        return dataclasses.replace(sample, counts=frozen)

    def introduce(self, call: q.Call, figure: q.Figure, by: int) -> list[str]:
        assert isinstance(figure, q.FigureRect)
        deadline = round(call.deadline.timestamp() * 1000)
        facts = (call.key, call.attempt, call.instance, call.version, deadline, call.token)
        return [*map(str, facts), str(figure.value0 - figure.value1 + by)]

    def rest(self, call: q.Call) -> None:
        print("resting")

    def act(self, call: q.Call, how: str) -> q.Figure:
        if how == "retry":
            raise q.Retry("busy", timedelta(seconds=2))
        if how == "fail":
            raise q.Failed("no such account")
        if how == "later":
            with open("later.txt", "w") as file:
                file.write(f"{call.key} {call.attempt} {call.token}")
            raise q.Later
        if how == "misfit":
            return q.FigureLabel("\ud800", None)
        raise RuntimeError("boom")

    def drive(self, call: q.Call, url: str, token: str, name: str) -> list[str]:
        daemon, wait = q.Daemon(url, token), timedelta(seconds=20)
        seen = []
        q.TALLY_FLOW.start(daemon, name, q.Tally(start=2**53))
        for instance in (name, "nobody"):
            try:
                q.TALLY_FLOW.result(daemon, instance, timedelta())
            except q.DaemonError as refusal:
                seen.append(refusal.code)
        q.TALLY_AMOUNTS_INBOX.send(daemon, name, 1, "m")
        reply = q.TALLY_QUESTIONS_INBOX.ask(daemon, name, q.Colour.DARK_BLUE, "q", wait)
        result = q.TALLY_FLOW.result(daemon, name, wait)
        assert isinstance(reply, q.FigureLabel) and reply.colour and isinstance(result, q.Ok)
        return [*seen, reply.text, reply.colour.value, str(result.value)]

    def finish(self, call: q.Call, url: str, key: str, attempt: int, token: str) -> None:
        earlier = q.Call(key, attempt, "", "", call.deadline, token)
        q.ACT_STEP.answer(q.Daemon(url), earlier, q.FigureRect(2, 3))


app = q.probe_app(os.environ["SECRET"], Probe())
