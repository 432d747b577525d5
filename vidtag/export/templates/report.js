// The read-only page: a card for each video, and filters.

import { $, clock, count, fileName, fill, fold, h, icon, layout, number, openDialog, percent, tinted } from "./dom.js";
import { offerOldReviews } from "./old_reviews.js";
import { picture, player, showPlayhead, tagRow } from "./video.js";

const PAGE_SIZE = 40;
const NEAR_MISSES = 2;

const model = JSON.parse($("[data-model]").textContent);
const videos = [...document.querySelectorAll("[data-video]")].map((element, position) => ({
  ...JSON.parse(element.textContent),
  position,
}));
const counts = new Map(model.tags.map((tag) => [tag, 0]));
for (const video of videos) for (const tag of video.tags) counts.set(tag, (counts.get(tag) ?? 0) + 1);
const columns = new Map([...counts.keys()].map((tag, column) => [tag, column]));

/** `tag` is null for every tag. With `score` null, a video must have the tag. */
const filter = { tag: null, score: null };
const scoreOf = (video, tag) => (video.scores[columns.get(tag)] ?? NaN) / 1000;
const filterScore = (video) =>
  (filter.tag === null ? video.scores.reduce((a, b) => Math.max(a, b), 0) / 1000 : scoreOf(video, filter.tag)) || 0;

/** How far the closest score is from its threshold: 0 on it, and 1 at either end of the scale. */
function certainty(video) {
  const margins = video.scores.map((score, column) => {
    const threshold = model.thresholds[column];
    return score < threshold ? 1 - score / threshold : (score - threshold) / (1000 - threshold || 1);
  });
  return margins[columns.get(filter.tag)] ?? margins.reduce((a, b) => Math.min(a, b), 2);
}

const SHOWN = {
  "All videos": () => true,
  "Without tags": (video) => video.status !== "error" && video.tags.length === 0,
  "Labelled by you": (video) => video.labelled,
  "Damaged or unreadable": (video) => video.status !== "ok",
};
const ORDERS = {
  "In order": (video) => video.position,
  "Highest score first": (video) => -filterScore(video),
  "Least certain first": certainty,
};

function rows(video, seek) {
  const timelines = new Map(video.timelines.map((timeline) => [timeline.name, timeline]));
  const misses = [...timelines.keys()].filter((tag) => !video.tags.includes(tag)).slice(0, NEAR_MISSES);
  const names = new Set([...video.tags, ...misses, ...(filter.tag === null ? [] : [filter.tag])]);
  const row = (name) => {
    const score = Number.isNaN(scoreOf(video, name)) ? null : scoreOf(video, name);
    const facts = { name, number: columns.get(name), score, chosen: video.tags.includes(name) };
    return tagRow(video, { levels: [], ranges: [], best: 0, ...timelines.get(name), ...facts }, seek);
  };
  return h(".rows", [...names].map(row));
}

/** Empty until the browser has read as far as the pictures, which come last in the file. */
function pictures(video, seek) {
  const source = $(`#pictures-${video.position}`);
  const jpegs = source?.nextSibling && source.textContent ? source.textContent.split(" ") : [];
  const one = (jpeg, time) => picture(`data:image/jpeg;base64,${jpeg}`, time, () => seek(time));
  return h(".keyframes", jpegs.map((jpeg, index) => one(jpeg, video.times[index])));
}

function play(video, time) {
  const screen = player(video.url, time, () =>
    screen.say(
      "This browser cannot play the file, or it is no longer where it was beside this page. " +
        `Open it in a video player and go to ${clock(time)}.`,
    ),
  );
  const dialog = openDialog("dialog.viewer", video.name, screen, pictures(video, screen.seek), rows(video, screen.seek));
  showPlayhead(dialog, screen, video.duration);
}

function card(video) {
  const [name, failed] = [fileName(video.name), video.status === "error"];
  const details = [!failed && clock(video.duration), video.name.slice(0, -name.length), video.labelled && "has labels of yours"];
  const seek = (time) => play(video, time);
  return h(
    "article.card.panel",
    { ariaLabel: video.name },
    h("header", h("h2", name), h("p.muted", details.filter(Boolean).join(" · "))),
    video.status !== "ok" && h("p.failure", `${failed ? "Not read" : "Partly read"}: ${video.message}`),
    !failed && [pictures(video, seek), rows(video, seek)],
  );
}

const select = (label, choices) =>
  h("select", { ariaLabel: label, oninput: () => draw() }, Object.keys(choices).map((name) => new Option(name)));
const [show, order] = [select("Show", SHOWN), select("Order", ORDERS)];
const search = h("input", { type: "search", placeholder: "Search names and tags", ariaLabel: "Search" });
const [slider, least] = [h("input", { type: "range", max: 1, step: 0.01 }), h("span")];
const [title, cards, tags] = [h("h1"), h(".rows"), h("nav", { ariaLabel: "Filter by tag" })];
const more = h("button.more", "Show more");
let shown = PAGE_SIZE;

function matching() {
  const words = fold(search.value).split(/\s+/);
  const hasTag = (video) =>
    filter.score === null ? filter.tag === null || video.tags.includes(filter.tag) : filterScore(video) >= filter.score;
  const hasWords = (video) => words.every((word) => (video.text ??= fold(`${video.name} ${video.tags}`)).includes(word));
  return videos
    .filter((video) => SHOWN[show.value](video) && hasTag(video) && hasWords(video))
    .map((video) => [ORDERS[order.value](video), video])
    .sort(([a], [b]) => a - b)
    .map(([, video]) => video);
}

function draw(most = PAGE_SIZE) {
  const listed = matching();
  shown = most;
  title.textContent = (listed.length < videos.length ? `${number(listed.length)} of ` : "") + count(videos.length, "video");
  fill(cards, listed.length ? listed.slice(0, most).map(card) : h("p.empty", "No video matches."));
  more.hidden = listed.length <= most;
  slider.value = filter.score ?? (model.thresholds[columns.get(filter.tag)] ?? 0) / 1000;
  least.textContent = `Score at least ${percent(slider.value)}`;
  for (const button of tags.children) button.ariaCurrent = button.tag === filter.tag;
}

function tagButton([tag, videos]) {
  const onclick = () => {
    Object.assign(filter, { tag, score: null });
    draw();
  };
  const mark = tag === null ? icon("film") : tinted(h("span.dot"), columns.get(tag));
  return h("button.item", { tag, onclick }, mark, h("span.name", tag ?? "All"), h("span.number", number(videos)));
}

search.oninput = () => draw();
more.onclick = () => draw(shown + PAGE_SIZE);
slider.oninput = () => {
  filter.score = Number(slider.value);
  draw();
};
fill(tags, [[null, videos.length], ...counts].map(tagButton));
const pointer = h("p.muted", "This page only shows results. To correct them or teach new tags, run ", h("code", "vidtag review"), " on the videos.");
layout(
  h(".search", icon("search"), search),
  [h("h2", "Tags"), tags, h("label", least, slider)],
  h("main", offerOldReviews(videos), h(".heading", title, show, order), pointer, cards, more),
);
draw();
if (document.readyState === "loading") addEventListener("DOMContentLoaded", () => draw(shown));
