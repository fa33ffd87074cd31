// Runs in progress, collections and their failures, schedules and workers.

import { get, link } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, duration, moment, number, sentence } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, emptyState, infiniteList, prose } from "../widgets.js";

const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 2500;
const RECENT = 10;
const MAX_RUNS = 90;
const TONES = { running: "accent", done: "good", failed: "bad", interrupted: "warn" };

export async function runsPage({ signal }) {
  const [notices, live, collections, schedules, workers, past] = Array.from({ length: 6 }, () =>
    h("div"),
  );
  const shown = new Map();
  let wanted = RECENT;

  /** Draw a part again only when its data change, so that what is open or selected stays so. */
  function update(element, data, render) {
    const key = JSON.stringify(data);
    if (shown.get(element) !== key) fill(element, render(data));
    shown.set(element, key);
  }

  async function refresh() {
    const asked = { status: { failures: "false" }, info: {}, runs: { limit: wanted } };
    const [status, info, runs] = await Promise.all(
      Object.entries(asked).map(([path, given]) => get([path], given, signal)),
    );
    const ended = runs.items.filter((run) => run.state !== "running");
    update(notices, status.problems, (problems) => problems.map(notice));
    update(
      live,
      status.runs.filter((run) => run.state === "running"),
      (all) => section("Under way", all.map(liveRun)),
    );
    update(collections, info.collections, (all) =>
      section(
        "Collections",
        all.map((one) => collectionRow(one, signal)),
      ),
    );
    update(schedules, status.schedules, (all) => section("Schedules", all.map(scheduleRow)));
    update(
      workers,
      [status.workers, status.queues],
      ([all, queues]) => status.broker && workerSection(all, queues),
    );
    const hasOlder = runs.total > wanted && wanted < MAX_RUNS;
    update(past, [ended, hasOlder, runs.total > 0], () => {
      if (!runs.total)
        return emptyState(
          "pulse",
          "Nothing has run yet",
          "`veduta index` and `veduta ingest` show here as they go.",
        );
      const showOlder = () => {
        wanted += 2 * RECENT;
        tryRefresh();
      };
      return [
        section("History", ended.map(pastRun)),
        hasOlder && h(".list-end", button("", "Show older", showOlder)),
      ];
    });
  }

  const tryRefresh = () =>
    refresh().catch((error) => update(notices, [error.message], (all) => all.map(notice)));

  async function poll() {
    while (!signal.aborted) {
      await new Promise((resolve) =>
        setTimeout(resolve, live.firstChild ? BUSY_POLL_MS : IDLE_POLL_MS),
      );
      if (!document.hidden) await tryRefresh();
    }
  }
  await refresh();
  poll();
  const head = h(
    ".page-head",
    h("div", h("h1", "Runs"), h("p.muted", "Follows the store as it changes")),
  );
  return {
    title: "Runs",
    content: h(".page.narrow", head, notices, live, collections, schedules, workers, past),
  };
}

const notice = (text) =>
  h("p.notice", { role: "alert" }, icon("warning"), h("span", prose(sentence(text))));

const section = (title, rows) =>
  rows.length && h("section.page-section", h("h2", title), h(".rows", rows));

const line = (title, text, ...end) =>
  h(".row-line", h("div", h("strong", title), h("span.muted", text)), h("span", end));

/** A row that opens, if it has more to show. */
const row = (summary, more) =>
  more ? h("details.row", h("summary", summary), h(".row-more", more)) : h(".row", summary);

const failureRow = ({ path, reason }) =>
  h("li", h("code", path), h("span", prose(sentence(reason))));

const runTitle = (run) => sentence(`${run.action} ${run.collection ?? ""}`);

const took = (run) => duration((Date.parse(run.updated) - Date.parse(run.started)) / 1000);

function liveRun(run) {
  const { phase = "Starting", done = 0, total } = run.progress ?? {};
  const amount = total ? `${number(done)} of ${number(total)}` : done && number(done);
  const text = [phase, amount, `${took(run)} so far`].filter(Boolean).join(" · ");
  const bar = h("progress", { "aria-label": phase, max: total, value: total ? done : null });
  return row([
    line(
      runTitle(run),
      text,
      badge(total ? `${Math.floor((100 * done) / total)}%` : "running", "accent"),
    ),
    bar,
  ]);
}

function pastRun(run) {
  const report = run.report ?? { failed: [], warnings: [], unread: {} };
  const changes = ["added", "changed", "removed"]
    .filter((key) => report[key])
    .map((key) => `${number(report[key])} ${key}`);
  const text = [
    moment(run.started),
    took(run),
    ...changes,
    run.schedule && `schedule ${run.schedule}`,
  ]
    .filter(Boolean)
    .join(" · ");
  const unread = Object.keys(report.unread);
  const remarks = [
    run.error,
    ...report.warnings,
    unread.length && `Formats that were not read: ${unread.join(", ")}`,
  ].filter(Boolean);
  const failed =
    report.failed.length &&
    badge(`${report.failed.length}${report.failed.length < 100 ? "" : "+"} failed`, "warn");
  const more = (remarks.length || failed) && [
    remarks.map(notice),
    failed && h("ul.failures", report.failed.map(failureRow)),
  ];
  const element = row(line(runTitle(run), text, failed, badge(run.state, TONES[run.state])), more);
  if (run.error) element.open = true;
  return element;
}

function collectionRow({ name, kind, items, failed, snapshot, sources }, signal) {
  const load = (offset) => get(["collections", name, "failures"], { offset }, signal);
  const text = `${counted(items, kind === "meshes" ? "mesh file" : "photo")} · snapshot ${snapshot}`;
  return row(line(name, text, failed && badge(`${number(failed)} failed`, "warn")), [
    h(
      "p.muted",
      "From ",
      sources.map((source, i) => [i && ", ", h("code", source)]),
    ),
    failed && infiniteList(h("ul.failures"), load, failureRow, signal),
    h("a.button.small", { href: link([kind === "meshes" ? "models" : "sites", name]) }, "Open"),
  ]);
}

function scheduleRow({ name, collection, cron, every_s: every, timezone, next_due: due }) {
  const text = `${collection} · ${cron ? `${cron} (${timezone})` : `every ${duration(every)}`}`;
  const isLate = Date.now() - Date.parse(due) > 60_000;
  return row(
    line(
      name,
      text,
      badge(`${isLate ? "Due since" : "Next"} ${moment(due)}`, isLate ? "warn" : ""),
    ),
  );
}

function workerSection(workers, queues) {
  const waiting = Object.entries(queues).map(([queue, count]) =>
    badge(`${queue} ${number(count)}`, count ? "accent" : ""),
  );
  return section("Workers", [
    row(line("Waiting in the queues", workers.length ? "" : "No worker is running", waiting)),
    ...workers.map(({ name, queues, working_on: busy }) =>
      row(line(name, queues.join(", "), badge(busy ? "busy" : "idle", busy ? "accent" : ""))),
    ),
  ]);
}
