// Schedules: a row for each, and the dialog that adds one.

import { send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { duration, fileName, moment } from "../format.js";
import { attempt } from "../toast.js";
import { badge, iconButton } from "../widgets.js";
import { dotted, item, row } from "./rows.js";
import { isLive } from "./runs.js";
import { NAME_PATTERN } from "./target.js";

const OVERDUE_MS = 30_000;
const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const INTERVALS_S = { "quarter-hourly": 900, hourly: 3600 };
const REPEATS = {
  "quarter-hourly": "Every 15 minutes",
  hourly: "Every hour",
  daily: "Every day",
  weekly: "Every week",
  custom: "By a cron expression",
};

function timing({ cron, every_s: every }) {
  if (!cron) return `Every ${duration(every)}`;
  const [, minute, hour, day] = cron.match(/^(\d+) (\d+) \* \* ([*0-7])$/) ?? [];
  const time = `${hour}:${minute?.padStart(2, "0")}`;
  return day ? `Every ${day === "*" ? "day" : DAYS[day % 7]} at ${time}` : cron;
}

const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Adds `standing`, which changes with the time even while the schedule does not. */
export function withStanding(schedule, runs) {
  const live = runs.filter((run) => isLive(run) && run.collection === schedule.collection);
  const late = Date.now() - Date.parse(schedule.next_due);
  let standing = late < 0 ? "next" : late < OVERDUE_MS ? "due" : "overdue";
  if (live.length && late >= 0) standing = "waiting";
  if (live.some((run) => run.schedule === schedule.name)) standing = "running";
  return { ...schedule, standing };
}

/** With `onremoved`, it has a button that removes the schedule. */
export function scheduleRow(schedule, onremoved) {
  const { name, standing, next_due: due } = schedule;
  const [label, tone] = {
    next: [`Next ${moment(due)}`, ""],
    due: ["Due now", "accent"],
    waiting: ["Waits for a run to end", "accent"],
    running: ["Running now", "accent"],
    overdue: [`Overdue since ${moment(due)}`, "warn"],
  }[standing];
  const cause = standing === "overdue" && "nothing that runs schedules can reach its folders";
  const remove = () => attempt(() => send("DELETE", ["schedules", name]).then(onremoved));
  const isForeign = schedule.cron && schedule.timezone !== localZone();
  const zone = isForeign && `${fileName(schedule.timezone).replaceAll("_", " ")} time`;
  const text = [dotted(zone, name, schedule.collection, cause), h("br"), badge(label, tone)];
  const end = onremoved && iconButton("close", `Remove the schedule ${name}`, remove);
  return row(item("clock", timing(schedule), text, end));
}

export function scheduleDialog(collection, signal, onadded) {
  const options = (labels, chosen) =>
    Object.entries(labels).map(([value, text]) =>
      h("option", { value, selected: value === chosen }, text),
    );
  const repeat = h("select.field", { name: "repeat", onchange: adapt }, options(REPEATS, "daily"));
  const day = h("label", "Day", h("select.field", { name: "day" }, options(DAYS, "0")));
  const time = h("label", "Time", h("input.field", { name: "time", type: "time", value: "02:00" }));
  const cron = h(
    "label",
    "Cron expression",
    h("input.field", { name: "cron", value: "0 2 * * 1-5" }),
  );
  const name = h("input.field", {
    name: "name",
    required: true,
    maxlength: 64,
    pattern: NAME_PATTERN,
  });
  function adapt() {
    day.hidden = repeat.value !== "weekly";
    time.hidden = day.hidden && repeat.value !== "daily";
    cron.hidden = repeat.value !== "custom";
    name.defaultValue = `${collection.slice(0, 48)}-${repeat.value}`;
  }
  async function onsubmit(values) {
    const [hour = 0, minute = 0] = values.time.split(":").map(Number);
    const atTime = `${minute} ${hour} * * ${day.hidden ? "*" : values.day}`;
    const every = INTERVALS_S[values.repeat];
    const when = every ? { every_s: every } : { cron: cron.hidden ? atTime : values.cron };
    await send("POST", ["schedules"], {
      name: values.name,
      collection,
      timezone: localZone(),
      ...when,
    });
    await onadded();
  }
  adapt();
  const body = [
    h("p.muted", "Each run looks for new, changed and deleted files. Veduta must be running then."),
    h("label", "Repeat", repeat),
    [day, time, cron],
    h("label", "Name", name),
  ];
  formDialog({
    title: `Keep ${collection} up to date`,
    body,
    signal,
    action: "Schedule",
    onsubmit,
  });
}
