// Runs under way, schedules, workers, and the history of runs.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { keepFresh, keyedList, line, notice, part, row, section } from "../library/rows.js";
import { isLive, liveRun, pastRun } from "../library/runs.js";
import { scheduleRow, withStanding } from "../library/schedules.js";
import { badge, button, emptyState } from "../widgets.js";

const RECENT = 10;
const MAX_RUNS = 90;

export async function runsPage({ info, signal }) {
  const [live, schedules, past] = [h(".rows"), h(".rows"), h(".rows")];
  const changed = info.may_edit && (() => fresh.now());
  const showLive = keyedList(
    live,
    (run) => run.id,
    (run) => liveRun(run, info.may_edit),
  );
  const showSchedules = keyedList(
    schedules,
    ({ name }) => name,
    (one) => scheduleRow(one, changed),
  );
  const showPast = keyedList(past, (run) => run.id, pastRun);
  const problems = part((all) => all.map((problem) => notice(problem)));
  const workers = part((cluster) => cluster && workerSection(cluster));
  let wanted = RECENT;

  function showOlder() {
    wanted += 2 * RECENT;
    fresh.now();
  }
  const end = part(({ isEmpty, hasOlder }) => [
    hasOlder && h(".list-end", button("", "Show older", showOlder)),
    isEmpty &&
      emptyState(
        "pulse",
        "Nothing has run yet",
        "A run begins when files are added or scanned again, and shows here as it goes.",
        h("a.button", { href: "#/library" }, "Go to the Library"),
      ),
  ]);

  async function refresh() {
    const [status, { total, items: runs }] = await Promise.all([
      get(["status"], { failures: "false" }, signal),
      get(["runs"], { limit: wanted }, signal),
    ]);
    const isUnderWay = (problem) =>
      runs.some((run) => isLive(run) && problem.startsWith(`${run.collection} `));
    problems.show(status.problems.filter((problem) => !isUnderWay(problem)));
    showLive(runs.filter(isLive).toReversed());
    showSchedules(status.schedules.map((schedule) => withStanding(schedule, runs)));
    workers.show(status.broker && { workers: status.workers, queues: status.queues });
    showPast(runs.filter((run) => !isLive(run)));
    end.show({ isEmpty: !total, hasOlder: total > wanted && wanted < MAX_RUNS });
    return runs.some(isLive);
  }

  const fresh = await keepFresh(refresh, signal);
  const head = h(
    ".page-head",
    h("div", h("h1", "Runs"), h("p.muted", "Follows the store as it changes")),
  );
  const content = h(
    ".page.narrow",
    [head, fresh.faults, problems.element],
    [section("Under way", live), section("Schedules", schedules), workers.element],
    [section("History", past), end.element],
  );
  return { title: "Runs", content };
}

function workerSection({ workers, queues }) {
  const waiting = Object.entries(queues).map(([queue, count]) =>
    badge(`${queue} ${number(count)}`, count ? "accent" : ""),
  );
  const rows = workers.map(({ name, queues, working_on: busy }) =>
    row(line(name, queues.join(", "), badge(busy ? "busy" : "idle", busy ? "accent" : ""))),
  );
  const queued = row(
    line("Waiting in the queues", workers.length ? "" : "No worker is running", waiting),
  );
  return section("Workers", h(".rows", queued, rows));
}
