// A run as a row: with its progress while it lasts, and with its report afterwards.

import { send } from "../api.js";
import { fill, h } from "../dom.js";
import { duration, moment, number, sentence } from "../format.js";
import { attempt } from "../toast.js";
import { badge, button } from "../widgets.js";
import { dotted, failureRow, line, notice, row } from "./rows.js";

const ENDINGS = {
  done: ["done", "good"],
  failed: ["failed", "bad"],
  interrupted: ["stopped", "warn"],
};
const LISTED_FAILURES = 100;

const runTitle = (run) => sentence(`${run.action} ${run.collection ?? ""}`);

const took = (run) => duration((Date.parse(run.updated) - Date.parse(run.started)) / 1000);

export const isLive = (run) => run.state === "running";

/** For `keyedList`, which gives it the run's progress. */
export function liveRun(first, mayEdit) {
  const [text, bar] = [h("span"), h("progress")];
  const cancel = button("", "Cancel", () => attempt(stop), ".small");
  async function stop() {
    await send("POST", ["runs", first.id, "cancel"]);
    fill(cancel, "Stopping…").disabled = true;
  }
  function update(run) {
    const { phase = "Starting", done = 0, total } = run.progress ?? {};
    const amount = total ? `${number(done)} of ${number(total)}` : done && number(done);
    fill(text, dotted(phase, amount, `${took(run)} so far`));
    bar.ariaLabel = phase;
    if (total) Object.assign(bar, { max: total, value: done });
    else bar.removeAttribute("value");
    cancel.hidden = !(mayEdit && run.can_cancel);
  }
  return Object.assign(row([line(runTitle(first), text, cancel), bar]), { update });
}

/** What a user should know of a run that has ended, its failed files aside. */
export function remarksOn({ error, report }) {
  const unread = Object.keys(report?.unread ?? {});
  const formats = unread.length && `Formats that were not read: ${unread.join(", ")}`;
  return [error, ...(report?.warnings ?? []), formats].filter(Boolean);
}

export function pastRun(run) {
  // A report lists all of a collection's failed files, which would make a correction look failed.
  const isOwn = ({ path }) => run.action !== "edit" || run.report.new_failures.includes(path);
  const [failures, remarks] = [(run.report?.failed ?? []).filter(isOwn), remarksOn(run)];
  const changes = ["added", "changed", "removed"].map(
    (key) => run.report?.[key] && `${number(run.report[key])} ${key}`,
  );
  const text = dotted(
    moment(run.started),
    took(run),
    changes,
    run.schedule && `schedule ${run.schedule}`,
  );
  const failed =
    failures.length &&
    badge(`${failures.length}${failures.length < LISTED_FAILURES ? "" : "+"} failed`, "warn");
  const more = (remarks.length || failed) && [
    remarks.map((remark) => notice(remark)),
    failed && h("ul.failures", failures.map(failureRow)),
  ];
  const [ending, tone] = ENDINGS[run.state];
  const element = row(line(runTitle(run), text, failed, badge(ending, tone)), more);
  if (run.error) element.open = true;
  return element;
}
