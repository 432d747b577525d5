// Which videos are listed, and in what order.

/** `tag` is null for every tag. With `score` null, the tag's own threshold and the reviews decide. */
const filter = { tag: null, score: null };

const SHOWN = {
  all: () => true,
  open: (video) => video.status !== "error" && !video.review,
  reviewed: (video) => video.review,
  untagged: (video) => video.status !== "error" && tagsOf(video).length === 0,
  damaged: (video) => video.status !== "ok",
};

/** The score of the tag filtered by, or else the best score; -1 if there is none. */
function leadingScore(video) {
  if (filter.tag !== null) return scoreOf(video, filter.tag) ?? -1;
  return (video.best ??= video.scores.reduce((a, b) => Math.max(a, b), -1));
}

/** How far a score is from its threshold: 0 on it, 1 at either end of the scale. */
function margin(score, column) {
  const threshold = model.thresholds[column];
  return score < threshold ? 1 - score / threshold : (score - threshold) / (1000 - threshold || 1);
}

/** The margin of the tag filtered by, or else the narrowest. Unreadable videos come last. */
function certainty(video) {
  const score = scoreOf(video, filter.tag);
  if (score !== undefined) return margin(score, columns.get(filter.tag));
  return (video.certainty ??= video.scores.reduce((least, next, column) => Math.min(least, margin(next, column)), 2));
}

const names = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  doubt: (a, b) => certainty(a) - certainty(b),
  score: (a, b) => leadingScore(b) - leadingScore(a),
  name: (a, b) => names.compare(a.name, b.name),
};

function hasTagAndScore(video) {
  if (filter.score === null) return filter.tag === null || tagsOf(video).includes(filter.tag);
  return Math.max(leadingScore(video), 0) >= filter.score;
}

function matchingVideos() {
  const words = fold($("#search").value).split(/\s+/).filter(Boolean);
  const hasWords = (video) => {
    const text = fold([video.name, ...tagsOf(video)].join("\n"));
    return words.every((word) => text.includes(word));
  };
  return videos
    .filter(SHOWN[$("#show").value])
    .filter((video) => hasTagAndScore(video) && (words.length === 0 || hasWords(video)))
    .sort(ORDERS[$("#order").value]);
}

