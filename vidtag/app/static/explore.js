// Finding things before there are any labels: groups of similar videos, every video, and search.

import { change, field, findTag, form, get, link, state, toast, watch, whenChanged } from "./api.js";
import { count, fill, h, icon, number } from "./dom.js";
import { answerGrid, keyHints, tile } from "./grid.js";
import { sharpen } from "./viewer.js";

const VIDEOS_A_PAGE = 48;

/** Changes as videos are read: at first with each one, later with each fifth more, so that the page is calm. */
const growth = () => [state.reading, Math.floor(Math.log(state.videos + 1) / Math.log(1.2))];

export function groupsView(_, signal) {
  const groups = h(".groups");
  const card = ({ name, also, videos, moments }) => {
    const [{ video, time }] = moments;
    const image = (moment) => h("img", { alt: "", src: `/media/${moment.video}/thumbnail/${moment.keyframe}` });
    const [first, ...others] = moments.map(image);
    return h(
      "a.group",
      { href: link("search", { group: video, time, name }) },
      h(".mosaic", sharpen(first), others),
      h(".caption", h("h2", name || "Similar videos"), h("span.muted", count(videos, "video"))),
      also.length > 0 && h("p.muted", also.join(" · ")),
    );
  };
  const load = async () => {
    const found = await get("groups");
    const none = state.reading ? "The first videos will appear here in a moment." : "No video could be read.";
    fill(groups, found.length ? found.map(card) : h("p.empty", none));
  };
  whenChanged(growth, load, signal);
  load();
  const start = state.words ? "Pick a group, search for anything in words, or name a new tag." : "Pick a group, or name a new tag.";
  return [h("div", h("h1", "What is in your videos"), h("p.muted.lead", `${start} Then answer yes or no.`)), groups];
}

export function videosView(query, signal) {
  const [grid, title, problems] = [h(".grid"), h("h1"), h("details.panel")];
  const more = h("button.more", { hidden: true, onclick: () => load(VIDEOS_A_PAGE) }, "Show more");
  const name = h("input", { type: "search", placeholder: "Filter by file name", ariaLabel: "Filter by file name" });
  const tag = h(
    "select",
    { ariaLabel: "Tag" },
    new Option("All videos", ""),
    state.tags.map((each) => new Option(each.name, each.name, false, each.name === query.tag)),
  );
  let [wanted, latest] = [VIDEOS_A_PAGE, 0];

  async function load(extra = 0) {
    const ticket = ++latest;
    const found = await get("videos", { name: name.value, tag: tag.value || null, count: (wanted += extra) });
    if (ticket !== latest) return;
    const drawn = new Map([...grid.children].map((each) => [JSON.stringify(each.moment), each]));
    const tiles = found.moments.map((moment) => drawn.get(JSON.stringify(moment)) ?? tile(moment, tag.value));
    fill(grid, tiles.length ? tiles : h("p.empty", state.reading ? "Reading…" : "No video matches."));
    title.textContent = count(found.total, "video");
    more.hidden = found.total <= wanted;
    problems.hidden = found.unread.length === 0;
    const lines = found.unread.map(([path, message]) => h("li", `${path}: ${message}`));
    fill(problems, h("summary", `${count(state.unread, "file")} could not be read`), h("ul", lines));
  }
  for (const control of [name, tag]) control.addEventListener("input", () => load());
  problems.hidden = true;
  whenChanged(() => [state.videos, state.unread, state.fitted], load, signal);
  load();
  return [h(".heading", title, name, tag), problems, grid, more];
}

/** Moments that match words, look like another moment, or belong to a group. They can be answered at once. */
export function searchView(query, signal) {
  const name = field(`tag for ${JSON.stringify(query)}`, "Name of the tag", { value: query.name ?? query.text ?? "" });
  name.setAttribute("list", "tags");
  const tag = (needed = true) => {
    if (needed && !name.value.trim()) {
      toast("First name the tag that you are answering for.");
      name.focus();
    }
    return name.value.trim();
  };
  const teach = async () => {
    if (!tag()) return;
    if (!findTag(tag())) await change("add", { tag: tag() });
    name.entered();
    location.hash = link("tag", { name: findTag(tag()).name });
  };
  let [page, pages] = [0, 1];
  const next = () => page + 1 < pages && load(page + 1);
  const grid = answerGrid({ tag, next, signal });
  const note = h("p.muted.lead", "Searching…");
  const more = h("button", { onclick: next, disabled: true }, "More");

  async function load(wanted) {
    const found = await get("search", { ...query, tag: tag(false) || null, page: wanted }).catch((error) => {
      return { moments: [], pages: 0, note: error.message };
    });
    if (signal.aborted) return;
    [page, pages] = [wanted, found.pages];
    grid.show(found.moments);
    const partly = state.reading ? ` Only ${number(state.videos)} of ${number(state.found)} videos had been read.` : "";
    note.textContent = (found.note ?? "Answer a few, then go on to teach the tag.") + partly;
    more.disabled = page + 1 >= pages;
    scrollTo(0, 0);
  }
  name.addEventListener("input", grid.refreshMarks);
  whenChanged(() => state.reading, () => grid.element.querySelector(".tile.yes, .tile.no") || load(0), signal);
  load(0);

  const tally = h("span.muted");
  const showTally = () => {
    const known = findTag(name.value);
    tally.textContent = known ? `${number(known.yes)} yes · ${number(known.no)} no` : "";
  };
  watch(showTally, signal);
  const title = query.text ? `“${query.text}”` : query.like ? "Moments like that one" : "A group of similar videos";
  return [
    h("div", h("h1", title), note),
    form(".panel.naming", () => grid.element.firstChild?.focus(), h("label", h("b", "Do these show"), name, h("b", "?")), tally),
    grid.element,
    h("footer.actions", grid.restButtons, keyHints(), more, h("button.primary", { onclick: teach }, "Teach", icon("next"))),
  ];
}
