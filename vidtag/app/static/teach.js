// Teaching one tag: screens of moments from a feed, and how far the tag can be trusted so far.

import { findTag, get, link, saved, state, whenChanged } from "./api.js";
import { count, fill, h, icon, number, tinted } from "./dom.js";
import { answerGrid, keyHints } from "./grid.js";

const REMEMBERED_SKIPS = 120;
const FEEDS = {
  suggested: ["Suggested", "Your answers on these teach the model most."],
  likely: ["Likely", "The model is surest of these."],
  borderline: ["Borderline", "These are nearest to the threshold."],
  random: ["Random", "Picked at random, so they show what the model misses."],
  disagrees: ["Disagrees with my label", "The model doubts these labels. Confirm or correct them."],
  answered: ["Answered", "Press an answer again to take it back."],
};
let wholeVideos = false;

export function tagHeading(tag, ...tools) {
  return h(".heading", tinted(h("h1.tag", h("span.dot"), h("span", tag.name)), tag.number), tools);
}

/** Three bars, filled as far as the tag can be trusted. */
export const meter = ({ level, title }) => h(`span.meter.level-${level}`, { title, role: "img", ariaLabel: title }, h("i"), h("i"), h("i"));

function trustPanel(name, signal) {
  const element = h("section.trust", { ariaLabel: "Trust" });
  const draw = () => {
    const tag = findTag(name);
    if (!tag) return;
    const { title, text, advice, caveat } = tag.trust;
    const found = h("a", { href: link("videos", { tag: tag.name }) }, `${count(tag.videos, "video")} tagged`);
    fill(
      element,
      h("p.headline", meter(tag.trust), h("b", title), h("span.muted", `${number(tag.yes)} yes · ${number(tag.no)} no · `, found)),
      h("p", text, " ", advice, " ", h("span.muted", caveat)),
    );
  };
  whenChanged(() => findTag(name), draw, signal);
  draw();
  return element;
}

export function teachView({ name, feed = "suggested" }, signal) {
  if (!Object.hasOwn(FEEDS, feed)) feed = "suggested";
  const rechecking = feed === "disagrees" || feed === "answered";
  const empty = h("p.empty", { hidden: true });
  let loading = false;
  let skipped = [];

  async function next() {
    if (loading) return;
    loading = true;
    grid.element.inert = true;
    try {
      const passed = rechecking ? [...grid.element.children] : grid.unanswered();
      skipped = [...skipped, ...passed.map(({ moment }) => moment.video)].slice(-REMEMBERED_SKIPS);
      await saved();
      const found = await get("feed", { tag: name, feed, skip: skipped });
      if (signal.aborted) return;
      grid.show(found.moments);
      const again = skipped.length ? "That was the last screen. Go on to see the ones you passed over." : found.note;
      Object.assign(empty, { hidden: found.moments.length > 0, textContent: again });
      if (found.moments.length === 0) skipped = [];
      scrollTo(0, 0);
    } finally {
      loading = grid.element.inert = false;
    }
  }

  const finished = () => feed !== "answered" && next();
  const grid = answerGrid({ tag: () => name, whole: () => !rechecking && wholeVideos, finished, next, signal });
  const scope = h("select", { ariaLabel: "Answers are about", hidden: rechecking });
  scope.append(new Option("Answer for the moment"), new Option("Answer for the whole video", "", false, wholeVideos));
  scope.onchange = () => {
    wholeVideos = scope.selectedIndex === 1;
    grid.refreshMarks();
  };
  const tabs = Object.entries(FEEDS).map(([key, [label, title]]) =>
    h("a", { href: link("tag", { name, feed: key }), title, ariaCurrent: key === feed }, label),
  );
  whenChanged(() => [state.videos, state.reading], () => grid.element.firstChild || next(), signal);
  const nextButton = h("button.primary", { onclick: next }, "Next", icon("next"));
  next();
  return [
    tagHeading(findTag(name), h("a.button", { href: link("settings", { name }) }, icon("settings"), "Settings")),
    trustPanel(name, signal),
    h(".feeds", h("nav.tabs", { ariaLabel: "Feeds" }, tabs), scope),
    feed !== "suggested" && h("p.muted", FEEDS[feed][1]),
    grid.element,
    empty,
    h("footer.actions", feed !== "answered" && grid.restButtons, keyHints(), nextButton),
  ];
}
