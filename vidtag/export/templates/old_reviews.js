// Before `vidtag review`, this page kept people's reviews in the browser: under the key "vidtag PAGE VIDEO",
// where PAGE was the page's path and VIDEO a hash of the video's path and content. They are only read here.

import { count, download, h } from "./dom.js";

const quote = (text) => `"${text.replaceAll('"', '""')}"`;

/** As vidtag/cells.py writes it. */
function tagsCell(tags) {
  const text = tags
    .map((tag) => (/[;|,\r\n\x1c-\x1f\x85]|^["\s]|\s$/.test(tag) ? quote(tag) : tag))
    .join(";")
    .replace(/[\udc80-\udcff]|\\(?=u(dc[89a-f][0-9a-f]|005c))/gu, (found) => {
      return `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
    });
  return /^[' \n]*[=+\-@\t\r]/.test(text) ? `'${text}` : text;
}

/** Each review's tags by the hash of its video. This page's own come before those of other pages. */
function storedReviews() {
  const reviews = new Map();
  try {
    for (const [key, value] of Object.entries(localStorage)) {
      const [, page, id] = key.match(/^vidtag (\/.*) ([0-9a-f]{16})$/) ?? [];
      if (id && (page === location.pathname || !reviews.has(id))) reviews.set(id, { page, tags: JSON.parse(value).tags });
    }
  } catch {
    // A browser that keeps nothing has no reviews.
  }
  return reviews;
}

/** A notice with a download, or null if the browser holds no review that concerns this page. */
export function offerOldReviews(videos) {
  const stored = storedReviews();
  const reviewOf = (video) => video.ids.map((id) => stored.get(id)).find(Boolean);
  const reviewed = videos.filter(reviewOf).length;
  const ids = new Set(videos.flatMap((video) => video.ids));
  const others = [...stored].filter(([id, { page }]) => page === location.pathname && !ids.has(id)).length;
  if (!reviewed && !others) return null;

  const onclick = () => {
    const rows = videos
      .filter((video) => reviewOf(video) || video.labelled)
      .map((video) => [video.cell, tagsCell(reviewOf(video)?.tags ?? video.tags), video.group]);
    const width = rows.some(([, , group]) => group) ? 3 : 2;
    const lines = [["file", "tags", "group"], ...rows].map((row) => `${row.slice(0, width).map(quote)}\n`);
    download(URL.createObjectURL(new Blob(lines, { type: "text/csv" })), "reviews.csv");
  };
  const found = [
    `This browser holds ${count(reviewed, "review")} that you made on an earlier page. `,
    "Download them, with the labels that the model was trained on, and go on with ",
    h("code", "vidtag review videos/ --labels reviews.csv"),
    ". ",
  ];
  const missing =
    `It holds ${count(others, "review")} of videos that are not on this page. ` +
    "To get those, make this page again from those videos, naming their folder as you did then.";
  return h(
    ".notice",
    h("p", reviewed > 0 && found, others > 0 && missing),
    reviewed > 0 && h("button.primary", { onclick }, "Download reviews.csv"),
  );
}
