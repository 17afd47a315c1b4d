// The list of instances. Its filters and its page are in the address, so a link shows the same.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { STATUSES, capital, count, listLink, sum } from "../lib/words.js";
import { startInstance } from "../parts/actions.js";
import { badge, choice, empty, heading, instanceName, table, when } from "../parts/bits.js";
import { cut } from "../parts/value.js";

const PAGE = 50;
const TYPING_MS = 150;
const REMARK_CHARACTERS = 70;

// The API pages one way only, so each page remembers the one that it was reached from.
const cameFrom = new Map();

export function listPage(query) {
  const { flow, status, prefix, after } = query;
  const filters = { flow, status, prefix };
  let isFirst = true;
  return {
    title: "Instances",
    async load() {
      const [page, { counts }] = await Promise.all([
        get("instances", { ...filters, after, limit: PAGE }),
        get("counts"),
      ]);
      return { ...page, counts };
    },
    view: ({ instances, next, counts }) => [
      heading("Instances"),
      toolbar(filters, counts),
      h(
        "div.card",
        { "data-key": "list" },
        instances.length ? rows(instances) : nothing(filters, after),
      ),
      pager(filters, after, next),
    ],
    drawn() {
      if (!isFirst) return;
      isFirst = false;
      // Controls outlive the page, as after Back. What is being typed is left alone.
      const [search, select] = document.querySelectorAll(".toolbar input, .toolbar select");
      select.value = flow ?? "";
      if (document.activeElement !== search) search.value = prefix ?? "";
      if (prefix === "") search.focus();
    },
  };
}

let typing;
addEventListener("hashchange", () => clearTimeout(typing));

function toolbar(filters, counts) {
  const go = (change) =>
    (location.hash = listLink({
      ...filters,
      prefix: document.querySelector(".toolbar input").value,
      ...change,
    }));
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(
      () => location.replace(listLink({ ...filters, prefix: target.value })),
      TYPING_MS,
    );
  };
  const onkeydown = ({ key }) => {
    if (key === "Enter") document.querySelector("tbody a")?.focus();
  };
  const flows = [...new Set([...Object.keys(counts), filters.flow])].filter(Boolean).sort();
  const chosen = Object.entries(counts).filter(([flow]) => !filters.flow || flow === filters.flow);
  const total = (status) => sum(chosen.map(([, byStatus]) => byStatus[status] ?? 0));
  // The counts know nothing of names, so they are not shown beside a search.
  const option = (status) => [
    status,
    [capital(status), !filters.prefix && h("span.hint", count(total(status)))],
  ];
  return h(
    "div.toolbar",
    { "data-key": "toolbar" },
    h("input", {
      type: "search",
      "aria-label": "Search by name",
      placeholder: "Name begins with…",
      spellcheck: "false",
      oninput,
      onkeydown,
    }),
    h(
      "select",
      { "aria-label": "Flow", onchange: ({ target }) => go({ flow: target.value }) },
      h("option", { value: "" }, "All flows"),
      flows.map((flow) => h("option", { "data-key": flow }, flow)),
    ),
    choice("Status", [["", "All"], ...STATUSES.map(option)], filters.status ?? "", (status) =>
      go({ status }),
    ),
  );
}

function remark({ stopped, cancelled, wakeAt, parent }) {
  if (stopped) return h("span.problem", cut(stopped.message, REMARK_CHARACTERS));
  if (cancelled !== undefined) return cut(cancelled, REMARK_CHARACTERS);
  if (wakeAt) return ["wakes ", when(wakeAt)];
  return parent !== undefined && ["child of ", instanceName(parent)];
}

function rows(instances) {
  const row = (it) => [
    it.id,
    instanceName(it.id),
    badge(it.status),
    it.flow,
    h("span.hint", remark(it)),
    when(it.createdAt),
    when(it.updatedAt),
  ];
  return table(["Name", "Status", "Flow", "Note", "Started#", "Changed#"], instances.map(row));
}

function nothing(filters, after) {
  if (after || Object.values(filters).some(Boolean)) {
    const how =
      filters.prefix && h("p", "A search matches the beginning of a name, and capitals count.");
    return empty("No instance matches", how, h("a", { href: listLink({}) }, "Clear the filters"));
  }
  return empty(
    "No instances yet",
    h("p", "Each run of a flow will show here."),
    h("button.primary", { onclick: () => startInstance() }, "Start the first"),
  );
}

function pager(filters, after, next) {
  const [here, older] = [listLink({ ...filters, after }), listLink({ ...filters, after: next })];
  const link = (text, href, onclick) => h("a.button", { href, onclick, "data-key": text }, text);
  return h(
    "nav.pager",
    { "aria-label": "Paging" },
    after && link("Newest", listLink(filters)),
    after && cameFrom.has(here) && link("Newer", cameFrom.get(here)),
    next && link("Older", older, () => void (cameFrom.set(older, here), scrollTo(0, 0))),
  );
}
