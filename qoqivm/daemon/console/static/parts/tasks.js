// An instance's tasks: where each stands in the source, its calls, and their variables.

import { h } from "../lib/dom.js";
import { redraw } from "../lib/live.js";
import { count, plural } from "../lib/words.js";
import { card, choice, note, versionName } from "./bits.js";
import { SourceView } from "./source.js";
import { cut, inFull, isCut, seeAll, showWhole } from "./value.js";

const WIDTH = 200; // what the API cuts a value to, unless it is asked for more

const taskName = ({ id }) => `Task ${id}`;
const doing = (task) => (task.failed ? "failed here" : `waits for ${cut(task.waitsFor, WIDTH)}`);

export class Tasks {
  #source = new SourceView();
  #chosen = {}; // by the reader: a task's id, the depth of one of its calls, a file

  reveal = () => this.#source.reveal();

  #choose(chosen) {
    this.#chosen = chosen;
    redraw();
  }

  /** What the reader chose, while that lasts; or else the failed task, or the first. */
  #focus({ tasks }, files) {
    const chosen = tasks.find((task) => task.id === this.#chosen.task);
    const task = chosen ?? tasks.find((each) => each.failed) ?? tasks[0];
    return { task, call: chosen?.calls[this.#chosen.depth] ?? (task && ownCall(task, files)) };
  }

  sourceCard(instance, { entry, lines: files }) {
    const { task, call } = this.#focus(instance, files);
    const marks = this.#marks(instance, files, task, call);
    const candidates = [this.#chosen.file, marks.find((mark) => mark.isCurrent)?.file, entry];
    const file = candidates.find((name) => name in files);
    const names = Object.keys(files).map((name) => [name, name]);
    return card(
      "Source",
      [
        names.length > 1
          ? choice("File", names, file, (file) => this.#choose({ ...this.#chosen, file }))
          : h("span.mono.hint", file),
        h("span.aside", "version ", versionName(instance.version)),
      ],
      this.#source.draw(
        file,
        files[file],
        marks.filter((mark) => mark.file === file),
      ),
    );
  }

  #marks(instance, files, focused, focusedCall) {
    const placed = instance.tasks
      .map((task) => ({ task, call: ownCall(task, files) }))
      .filter(({ call }) => call);
    const alike = Map.groupBy(
      placed,
      ({ task, call }) => `${call.file}:${call.line} ${doing(task)}`,
    );
    const marks = [...alike.values()].map((group) => {
      const { task, call } = group.find((each) => each.task === focused) ?? group[0];
      const who = group.length > 1 ? `${count(group.length)} tasks: each` : taskName(task);
      const remark = h(
        "button",
        { onclick: () => this.#choose({ task: task.id }) },
        h("strong", who),
        " ",
        doing(task),
      );
      return {
        ...call,
        tone: task.failed ? "stopped" : instance.status === "running" ? "running" : "waiting",
        remark,
        isOwn: task === focused,
      };
    });
    // It can stop with no task at fault, as when a step breaks.
    const [, file, line] = instance.stopped?.at?.match(/^(.*):(\d+):\d+$/) ?? [];
    if (
      file in files &&
      !marks.some((mark) => mark.tone === "stopped" && mark.file === file && mark.line === +line)
    ) {
      const remark = h(
        "span",
        h("strong", "Stopped here"),
        " ",
        cut(instance.stopped.message, WIDTH),
      );
      marks.unshift({
        file,
        line: +line,
        tone: "stopped",
        remark,
        isOwn: this.#chosen.task === undefined,
      });
    }
    const isOuter = focusedCall?.file in files && focusedCall !== ownCall(focused, files);
    if (isOuter) marks.unshift({ ...focusedCall, tone: "caller", isOwn: true });
    const current = marks.find((mark) => mark.isOwn);
    return marks.map((mark) => ({ ...mark, isCurrent: mark === current }));
  }

  tasksCard(instance, files) {
    const { task, call } = this.#focus(instance, files);
    const row = (each) =>
      h(
        "button.row",
        {
          "data-key": each.id,
          "aria-pressed": String(each === task),
          onclick: () => this.#choose({ task: each.id }),
        },
        h("strong", taskName(each)),
        h("span.grows", { class: each.failed && "problem" }, doing(each)),
      );
    const callRow = (each, depth) =>
      h(
        "button.row",
        {
          "aria-pressed": String(each === call),
          onclick: () => this.#choose({ task: task.id, depth }),
        },
        h("span.mono.grows", each.function),
        h("span.hint", `${each.file}:${each.line}`),
      );
    const omitted = instance.omitted.tasks ?? 0;
    return card(
      "Tasks",
      h("span.aside", count(instance.tasks.length + omitted)),
      h(
        "div.rows",
        instance.tasks.map(row),
        omitted > 0 && note(`and ${plural(omitted, "other")}`),
      ),
      call && [
        h("h3", "Calls"),
        h("div.rows", task.calls.map(callRow)),
        h("h3", "Variables"),
        call.variables.length
          ? h(
              "dl.variables",
              call.variables.map((each, index) => variable(instance, task, call, each, index)),
            )
          : note("None in scope here."),
      ],
    );
  }
}

/** The innermost call that is in the program's own files, if any is. */
const ownCall = (task, files) => task.calls.find((call) => call.file in files) ?? task.calls[0];

function variable(instance, task, call, { name, type, value }, index) {
  async function show() {
    const fresh = await inFull(instance);
    const now = fresh.tasks.find(({ id }) => id === task.id)?.calls[task.calls.indexOf(call)];
    const isSame = now?.functionIndex === call.functionIndex;
    const whole = isSame && now.variables[index];
    if (whole?.name !== name)
      return showWhole(name, value, "The task has moved on, and this is all that was read of it.");
    showWhole(
      name,
      whole.value,
      isCut(whole.value) &&
        (instance.stopped
          ? "This is all that was kept of it at the failure."
          : "Even this is cut short."),
    );
  }
  const isLong = isCut(value) || value.length > WIDTH;
  return h(
    "div",
    h("dt", name, h("span.hint", type)),
    h("dd", cut(value, WIDTH), isLong && [" ", seeAll(show)]),
  );
}
