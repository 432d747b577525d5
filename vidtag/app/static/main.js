// The frame around the views: search, undo, the list of tags, progress, and which view the address names.

import { change, field, findTag, form, keepFresh, link, refresh, state, toast, watch, whenChanged } from "./api.js";
import { $, count, fill, h, icon, iconButton, layout, number, tinted } from "./dom.js";
import { groupsView, searchView, videosView } from "./explore.js";
import { openExports, settingsView } from "./settings.js";
import { meter, teachView } from "./teach.js";

const VIEWS = { groups: groupsView, videos: videosView, search: searchView, tag: teachView, settings: settingsView };

history.replaceState(null, "", `/${location.hash}`); // the token is now in a cookie
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
await refresh();

function route() {
  const [view, query] = location.hash.slice(1).split("?");
  const details = Object.fromEntries(new URLSearchParams(query));
  const aboutTag = view === "tag" || view === "settings";
  const known = Object.hasOwn(VIEWS, view) && (!aboutTag || findTag(details.name ?? ""));
  return known ? { view, details, tag: aboutTag ? findTag(details.name).name : null } : { view: "groups", details: {} };
}

const content = h(".view");
let viewing;

function showView() {
  const { view, details, tag } = route();
  viewing?.abort();
  viewing = new AbortController();
  fill(content, VIEWS[view](details, viewing.signal));
  document.title = tag ? `${tag} · vidtag review` : "vidtag review";
  drawSidebar();
}

const navigation = h("nav", { ariaLabel: "Library and tags" });
const tagNames = h("datalist", { id: "tags" });

function drawSidebar() {
  const { view, tag: current } = route();
  const item = (href, isCurrent, mark, name, ...rest) =>
    h("a.item", { href, ariaCurrent: isCurrent }, mark, h("span.name", name), rest);
  const tagItem = (tag) => {
    const examples = h("span.number", { title: `${count(tag.yes, "video")} with a yes` }, number(tag.yes));
    const dot = tinted(h("span.dot"), tag.number);
    return item(link("tag", { name: tag.name }), tag.name === current, dot, tag.name, examples, meter(tag.trust));
  };
  const drawn = h(
    "div",
    item("#groups", view === "groups", icon("groups"), "Explore"),
    item("#videos", view === "videos", icon("film"), "Videos", h("span.number", number(state.videos))),
    h("h2", "Your tags"),
    state.tags.map(tagItem),
  );
  // Only what has changed is replaced, or a click that is under way would be lost.
  const [old, fresh] = [[...navigation.children], [...drawn.children]];
  fresh.forEach((each, index) => {
    if (!old[index]) navigation.append(each);
    else if (!each.isEqualNode(old[index])) old[index].replaceWith(each);
  });
  for (const each of old.slice(fresh.length)) each.remove();
  fill(tagNames, state.tags.map((tag) => new Option("", tag.name)));
}

const newTag = field("new tag", "New tag");
async function addTag() {
  const name = newTag.value;
  if (!name.trim()) return newTag.focus();
  await change("add", { tag: name });
  newTag.entered();
  newTag.value = "";
  newTag.blur();
  location.hash = link("tag", { name: findTag(name).name });
}

const words = field("search", "Search", { type: "search", placeholder: "Search by words" });
function search() {
  if (!words.value.trim()) return;
  words.entered();
  words.blur();
  location.hash = link("search", { text: words.value.trim() });
}

async function undoOrRedo(direction) {
  const { done } = await change(direction);
  toast(done ? `${direction === "undo" ? "Undone" : "Redone"}: ${done}.` : `Nothing to ${direction}.`);
}

const undo = iconButton("undo", "Undo", () => undoOrRedo("undo"));
const redo = iconButton("redo", "Redo", () => undoOrRedo("redo"));
const status = h("span.status", { role: "status" });
const [progress, progressText] = [h("progress", { ariaLabel: "Videos read" }), h("p")];
const reading = h(".notice", progressText, progress);
const problem = h("p.notice.problem", { role: "alert" });
const notices = h(".rows");
const dismissed = new Set();

function savingStatus(trouble) {
  if (state.unsaved) return trouble ? ["failed", "Not saved"] : ["busy", "Saving…"];
  const learning = state.learning && state.tags.length && !state.reading;
  return learning ? ["busy", "Saved · learning"] : ["saved", "Saved"];
}

function drawStatus() {
  const trouble = state.offline ?? state.problem;
  const [kind, text] = savingStatus(trouble);
  status.className = `status ${kind}`;
  status.title = `Answers are kept in ${state.table}`;
  if (status.textContent !== text) fill(status, h("span", text));
  Object.assign(undo, { disabled: !state.undo && !state.unsaved, title: `Undo ${state.undo ?? ""}` });
  Object.assign(redo, { disabled: !state.redo, title: `Redo ${state.redo ?? ""}` });
  Object.assign(problem, { hidden: !trouble, textContent: trouble });
  reading.hidden = !state.reading;
  Object.assign(progress, { max: state.found || 1, value: state.read });
  progressText.textContent = state.videos
    ? `Read ${number(state.read)} of ${count(state.found, "video")}. You can start now.`
    : "Getting ready. The first run downloads the encoder, which takes a few minutes.";
}

function drawNotices() {
  const notice = (text) => h(".notice", h("p", text), iconButton("no", "Dismiss", () => drawNotices(dismissed.add(text))));
  fill(notices, state.notices.filter((text) => !dismissed.has(text)).map(notice));
  notices.hidden = !notices.firstChild;
}

addEventListener("keydown", (event) => {
  if (event.target.matches("input:not([type=range])")) return event.key === "Escape" && event.target.blur();
  const [key, held] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
  if (key === "z") undoOrRedo(event.shiftKey ? "redo" : "undo");
  else if (key === "y" && held) undoOrRedo("redo");
  else if (key === "/" && !$("dialog[open]")) words.select();
  else return;
  event.preventDefault();
});

const addButton = Object.assign(iconButton("add", "Add tag"), { type: "submit" });
layout(
  [
    form(".search", search, icon("search"), words),
    status,
    undo,
    redo,
    h("button.export", { onclick: openExports, ariaLabel: "Export" }, icon("download"), h("span.wide", "Export")),
  ],
  [navigation, form(".new-tag", addTag, newTag, addButton), tagNames],
  h("main", problem, reading, notices, content),
);
watch(drawStatus);
whenChanged(() => [state.tags, state.videos], drawSidebar);
whenChanged(() => state.notices, drawNotices);
let shown = JSON.stringify(route());
const follow = () => shown !== (shown = JSON.stringify(route())) && showView();
addEventListener("hashchange", follow);
watch(follow); // a tag may be renamed or deleted from elsewhere
drawNotices();
showView();
keepFresh();
