// Corrections to sites and photos. Each is recorded at once, and its toast offers to undo it.

import { get, photoAddress, send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { counted, fileName, sentence } from "../format.js";
import { isUserBusy } from "../live.js";
import { parsePosition, positionPicker } from "../map/picker.js";
import { textField } from "../search/bar.js";
import { refresh } from "../state.js";
import { attempt, toast } from "../toast.js";
import { picture, region } from "../widgets.js";

/** Most edits of a site are applied by then, and the reply can warn of what they did. */
const WAIT_S = 45;
/** A refusal comes within this time, and so is shown in the form that caused it. */
const REFUSAL_MS = 1200;
const MAX_CHOICES = 30;

/** Return the edits that this user can make to a collection, or null if they may only look. */
export function editor(info, collection, signal) {
  if (!info.may_edit) return null;
  const at = ["photos", collection.name];
  const ask = (title, body, action, onsubmit, classes = "") =>
    formDialog({ title, body, action, onsubmit, classes, signal });
  const undoing = (run) => ({ label: "Undo", run: () => attempt(run) });

  /** Send an edit that needs a run. This returns once it is under way, and a toast follows it. */
  async function change(method, parts, body, done, undo = null) {
    const request = send(method, [...at, ...parts], { ...body, wait_s: WAIT_S });
    const slow = new Promise((resolve) => setTimeout(resolve, REFUSAL_MS));
    if (!(await Promise.race([request, slow]))) toast("Updating the sites…", null, WAIT_S);
    request.then(
      async (reply) => {
        if (!isUserBusy()) await refresh(); // Or else the next poll does it.
        const outcome = reply.applied ? done : "Recorded. The sites will follow when its run ends";
        const text = [outcome, ...reply.warnings].map((part) => `${sentence(part)}.`).join(" ");
        toast(text, undo && undoing(() => undo(reply)), reply.warnings.length ? 60 : undefined);
      },
      (error) => toast(error.message),
    );
  }
  const undoCorrection = (id) => change("POST", ["corrections", id, "undo"], {}, "Undone");
  const correct = (body, done) =>
    change("POST", ["corrections"], body, done, (reply) => undoCorrection(reply.correction.id));
  const include = (photos, pair) =>
    change("POST", ["exclusions"], { photos, pair, undo: true }, "No longer excluded");

  /** Send an edit that takes effect at once. `undo` is the body that reverses it. */
  async function annotate(method, parts, body, undo, done) {
    const save = async (values) => {
      await send(method, [...at, ...parts], values);
      await refresh();
    };
    await save(body);
    toast(
      done,
      undoing(() => save(undo)),
    );
  }

  function chooseSite(title, explanation, action, except, onchosen) {
    const choices = region(signal, "The sites did not load");
    const choice = (site) =>
      h(
        "label.option",
        h("input", { type: "radio", name: "site", value: site.id, required: true }),
        picture(photoAddress(collection.name, site.covers[0], 160)),
        h("span", h("strong", site.title), h("span", counted(site.photos, "photo"))),
      );
    const find = (text) =>
      choices.show(async (signal) => {
        const { items } = await get([...at, "sites"], { text, limit: MAX_CHOICES }, signal);
        const others = items.filter((site) => site.id !== except);
        return others.length
          ? h(".options", others.map(choice))
          : h("p.muted", "No other site found.");
      });
    const field = textField({ placeholder: "Find a site", "aria-label": "Find a site" }, find);
    field.element.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && event.preventDefault(),
    );
    find("");
    ask(title, [h("p.muted", explanation), field.element, choices.element], action, ({ site }) => {
      if (!site) throw new Error("Choose a site.");
      return onchosen(site);
    });
  }

  async function describe(id) {
    const { path, tags, note } = await get([...at, "photos", id], {}, signal);
    const fields = [
      h(
        "label",
        "Tags, with commas between them",
        h("input.field", { name: "tags", value: tags.join(", ") }),
      ),
      h("label", "Note", h("textarea.field", { name: "note", rows: 4, maxlength: 10_000 }, note)),
    ];
    ask(fileName(path), fields, "Save", (values) => {
      // A tag that holds a comma would not survive being split.
      const after =
        values.tags === tags.join(", ")
          ? tags
          : values.tags.split(",").flatMap((tag) => tag.trim() || []);
      const [add, remove] = [
        after.filter((tag) => !tags.includes(tag)),
        tags.filter((tag) => !after.includes(tag)),
      ];
      const undo = { add: remove, remove: add, note: note ?? "" };
      return annotate("PATCH", ["photos", id], { add, remove, note: values.note }, undo, "Saved.");
    });
  }

  function pin(title, explanation, start, subject, more = null) {
    const picker = positionPicker(start, { tiles: info.tiles, credit: info.tiles_credit, signal });
    const onsubmit = ({ position, heading }) => {
      const heading_deg = heading ? Number(heading) : null;
      return correct(
        { kind: "pin", ...subject, ...parsePosition(position), heading_deg },
        "Pinned",
      );
    };
    ask(title, [h("p.muted", explanation), picker, more], "Pin", onsubmit, ".wide");
  }
  const numberField = (label, attributes) =>
    h("label", label, h("input.field", { type: "number", step: "any", ...attributes }));

  return {
    undoCorrection: (id) => attempt(() => undoCorrection(id)),
    include: (photos, pair) => attempt(() => include(photos, pair)),
    rename(site) {
      const given = { name: "name", value: site.name, placeholder: site.title, maxlength: 200 };
      const input = h("input.field", { ...given, autocomplete: "off" });
      ask("Rename the site", h("label", "Name", input), "Save", ({ name }) =>
        annotate("PATCH", ["sites", site.id], { name }, { name: site.name ?? "" }, "Renamed."),
      );
      input.select();
    },
    setCover(site, photo) {
      const undo = { photo: site.cover_chosen ? site.cover : null };
      return attempt(() =>
        annotate("PUT", ["sites", site.id, "cover"], { photo }, undo, "Cover changed."),
      );
    },
    describe: (id) => attempt(() => describe(id)),
    merge: (site) =>
      chooseSite(
        `Merge ${site.title} with…`,
        "If the two cannot be posed together, the smaller one's photos lose their poses.",
        "Merge",
        site.id,
        (other) => correct({ kind: "merge", site: site.id, other }, "Merged"),
      ),
    attach: (photos) =>
      chooseSite(
        `Add ${counted(photos.length, "photo")} to…`,
        "A photo gets a pose too, if one can be found.",
        "Add",
        null,
        (site) => correct({ kind: "attach", site, photos }, "Added to the site"),
      ),
    split: (photos) =>
      attempt(() =>
        correct({ kind: "split", photos }, `Split off ${counted(photos.length, "photo")}`),
      ),
    exclude(photos, pair = false) {
      const done = `Excluded ${pair ? "their match" : counted(photos.length, "photo")}`;
      attempt(() =>
        change("POST", ["exclusions"], { photos, pair }, done, () => include(photos, pair)),
      );
    },
    pinSite: (site) =>
      pin(
        `Pin ${site.title}`,
        "Give the middle of the spots that its photos were taken from.",
        site.position,
        {
          site: site.id,
        },
      ),
    pinPhoto: (photo) =>
      pin(
        `Pin ${photo.name}`,
        "Give the spot that it was taken from. Two pinned photos also give the site its scale and north.",
        photo.position,
        { photo: photo.id },
        numberField("Where it looks, in degrees clockwise from north (optional)", {
          name: "heading",
        }),
      ),
    setDistance: (photos) =>
      ask(
        "Give the site its scale",
        numberField("Metres between the spots of these two photos", {
          name: "metres",
          min: 0,
          required: true,
        }),
        "Save",
        ({ metres }) => correct({ kind: "distance", photos, metres: Number(metres) }, "Scale set"),
      ),
  };
}
