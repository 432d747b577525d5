// Managing a tag, and taking the results away.

import { change, field, findTag, form, get, link, state, toast, whenChanged } from "./api.js";
import { count, download, fill, h, icon, number, openDialog, percent } from "./dom.js";
import { tile } from "./grid.js";
import { tagHeading } from "./teach.js";

const section = (title, hint, ...content) => h("section.panel.setting", h("h2", title), h("p.muted", hint), content);

function threshold(name, signal) {
  const slider = h("input", { type: "range", min: 0.01, max: 0.99, step: 0.01, ariaLabel: "Threshold" });
  const [value, summary, changes] = [h("output"), h("p", { role: "status" }), h(".rows")];
  const set = (to) => change("threshold", { tag: name, value: to });
  const keep = h("button.primary", { onclick: () => set(Number(slider.value)) }, "Use this threshold");
  const automatic = h("button", { onclick: () => set(null) }, "Let vidtag choose");
  let [latest, moved] = [0, false];

  async function preview() {
    const [ticket, tag] = [++latest, findTag(name)];
    if (!tag) return;
    if (!moved) slider.value = tag.threshold;
    value.textContent = percent(slider.value);
    keep.disabled = !moved;
    automatic.hidden = !tag.own_threshold;
    const found = await get("threshold", { tag: name, value: moved ? slider.value : tag.threshold }).catch(() => null);
    if (ticket !== latest || !found) return; // the tag may have been deleted meanwhile
    summary.textContent = `${count(found.videos, "video")} tagged` + (moved ? `: ${number(found.coming.count)} in, ${number(found.going.count)} out.` : ".");
    const list = (title, { moments }) => moments.length > 0 && [h("h3", title), h(".grid.small", moments.map((each) => tile(each, name)))];
    fill(
      changes,
      list(moved ? "Comes in" : "Nearest above the threshold", found.coming),
      list(moved ? "Drops out" : "Nearest below the threshold", found.going),
    );
  }
  slider.oninput = () => {
    moved = true;
    preview();
  };
  const reset = () => {
    moved = false;
    preview();
  };
  whenChanged(() => [findTag(name)?.own_threshold, findTag(name)?.own_threshold && findTag(name).threshold], reset, signal);
  whenChanged(() => state.fitted, preview, signal);
  preview();
  const hint = "A video gets the tag from this score up. Lower finds more, and makes more mistakes. Your own answers always stand.";
  return section("Threshold", hint, h(".line", slider, value, keep, automatic), summary, changes);
}

export function settingsView({ name }, signal) {
  const tag = findTag(name);
  const description = field(`description ${name}`, "Description", { value: tag.description, placeholder: "For example: an elderly woman with glasses" });
  const describe = async () => {
    await change("describe", { tag: name, value: description.value });
    description.entered();
  };
  description.onchange = describe;
  whenChanged(() => findTag(name)?.description, () => description.matches(":focus") || (description.value = findTag(name)?.description ?? ""), signal);

  const renamed = field(`name ${name}`, "New name", { value: tag.name });
  renamed.setAttribute("list", "tags");
  const renameButton = h("button");
  const label = () => {
    const other = findTag(renamed.value);
    renameButton.textContent = other && other.name !== tag.name ? "Merge" : "Rename";
  };
  renamed.addEventListener("input", label);
  label();
  const rename = async () => {
    const { done } = await change("rename", { tag: name, value: renamed.value });
    renamed.entered();
    if (done) toast(`${done}.`);
    location.hash = link("settings", { name: findTag(renamed.value).name });
  };
  const remove = async () => {
    toast(`${(await change("delete", { tag: name })).done}. Undo brings it back.`);
    location.hash = "";
  };
  return [
    tagHeading(tag, h("button.no", { onclick: remove }, "Delete tag"), h("a.button.primary", { href: link("tag", { name }) }, "Teach", icon("next"))),
    h(
      ".settings",
      section("Name", "Give the name of another tag to merge this one into it.", form(".line", rename, renamed, renameButton)),
      section("Description", "What to look for, if the name does not say it.", form(".line", describe, description, h("button", "Save"))),
    ),
    threshold(name, signal),
  ];
}

export async function openExports() {
  const offer = await get("exports");
  const run = (action) => async (event) => {
    const button = Object.assign(event.currentTarget, { disabled: true });
    await action().finally(() => (button.disabled = false));
  };
  const save = (format) => async () => {
    const response = await fetch(`/api/export?format=${format}`);
    if (!response.ok) throw new Error(await response.text());
    const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
    download(URL.createObjectURL(await response.blob()), name);
  };
  const write = (kind) => async () => toast((await change("sidecars", { value: kind })).done);
  const buttons = (choices, action) =>
    h(".choices", Object.entries(choices).map(([key, label]) => h("button", { onclick: run(action(key)) }, label)));
  openDialog(
    "dialog.exports",
    "Export",
    h("h3", "Download the tags of every video"),
    buttons(offer.formats, save),
    h("h3", "Write them beside the videos"),
    buttons(offer.sidecars, write),
    h("h3", "Already on disk"),
    h("p", "Your answers are in ", h("code", state.table), ". To train on them:", h("code.command", offer.train)),
    h("p", "The model is saved as you teach it. To tag other videos:", h("code.command", offer.tag)),
  );
}
