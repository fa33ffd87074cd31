// Editing tags, notes and ids, and taking all annotations out of a store or into one.

import { address, link, post, request, send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, number, sentence } from "../format.js";
import { suggestingField } from "../search/filters.js";
import { refresh } from "../state.js";
import { attempt, toast } from "../toast.js";
import { button, chooseFiles, iconButton } from "../widgets.js";
import { download } from "./download.js";

const listed = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);

/** A model's tags, note and ids. `show(model)` draws them, and `onedit()` follows each change. */
export function annotationPanel(collection, id, { mayEdit, onedit, signal }) {
  const [chips, note] = [h(".tag-list"), h(".note-panel")];
  const edit = async (change) => {
    await send("PATCH", ["meshes", collection.name, "models", id], change);
    await onedit();
  };
  const adding = { placeholder: "Add a tag", "aria-label": "Add a tag", enterkeyhint: "done" };
  const [input, suggestions] = suggestingField(collection, "tags", adding);
  function onsubmit(event) {
    event.preventDefault();
    const typed = input.value;
    attempt(async () => {
      if (listed(typed).length) await edit({ add: listed(typed) });
      if (input.value === typed) input.value = "";
    });
  }
  const remove = (tag) =>
    attempt(async () => {
      await edit({ remove: [tag] });
      toast(`Removed the tag ${tag}.`, {
        label: "Undo",
        run: () => attempt(() => edit({ add: [tag] })),
      });
    });
  const chip = (tag) =>
    h(
      "span.chip",
      h("a", { href: link(["models", collection.name], { tag }) }, tag),
      mayEdit && iconButton("close", `Remove the tag ${tag}`, () => remove(tag)),
    );

  function editNote({ own_note, file_note, external_ids: before }) {
    const ids = h("textarea.field", { name: "ids", rows: 2 }, before.join("\n"));
    const text = h("textarea.field", { name: "note", rows: 6, maxlength: 10_000 }, own_note);
    formDialog({
      title: "Note and ids",
      body: [
        h("label", "Note", text),
        file_note && h("p.muted", "What its files say is shown after your note."),
        h("label", "Your own ids, such as stock numbers, one a line", ids),
      ],
      signal,
      onsubmit(values) {
        const after = values.ids.split("\n").flatMap((line) => line.trim() || []);
        return edit({
          note: values.note,
          add_ids: after.filter((one) => !before.includes(one)),
          remove_ids: before.filter((one) => !after.includes(one)),
        });
      },
    });
  }

  function show(model) {
    fill(chips, model.tags.map(chip));
    const label = model.own_note ? "Edit note and ids" : "Add a note or id";
    fill(
      note,
      model.note && h("p.model-note", model.note),
      mayEdit && button("pen", label, () => editNote(model), ".small"),
    );
  }
  const adder = mayEdit && h("form.tag-adder", { onsubmit }, input, suggestions);
  return { element: [h(".tags", chips, adder), note], show };
}

/** Add or remove tags on every model that passes `filters`. */
export function tagAll(collection, filters, total, signal) {
  const field = (name, label) => h("label", label, suggestingField(collection, "tags", { name }));
  formDialog({
    title: `Tag ${counted(total, "model")}`,
    body: [
      field("add", "Tags to add, with commas between them"),
      field("remove", "Tags to remove"),
    ],
    signal,
    async onsubmit({ add, remove }) {
      const reply = await request(address(["meshes", collection.name, "models"], filters), {
        method: "PATCH",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ add: listed(add), remove: listed(remove) }),
      });
      toast(`Changed the tags of ${counted((await reply.json()).tagged, "model")}.`);
      refresh();
    },
  });
}

/** Menu items that export and import the annotations of every collection. */
export function transferItems(info, signal) {
  const upload = ([file]) =>
    attempt(async () => showReport(await (await post(["annotations"], [["file", file]])).json()));
  function showReport({ matched, waiting, added, conflicts }) {
    const lines = (heading, items) =>
      items.length && [
        h("h3", heading),
        h(
          "ul.report",
          items.map((item) => h("li", sentence(item))),
        ),
      ];
    const found = `Found ${number(matched)} of the ${number(matched + waiting)} models, photos and sites that the file names.`;
    const body = [
      h("p", found, waiting && " The rest apply once a run finds them."),
      lines("Added", added),
      lines("Not taken over", conflicts),
    ];
    formDialog({ title: "Imported", body, signal });
  }
  return [
    ["download", "Export annotations", () => download(address(["annotations"]))],
    info.may_edit && [
      "upload",
      "Import annotations…",
      () => chooseFiles({ accept: ".json" }, upload),
    ],
  ];
}
