// The page's data, and the user's reviews of it. A review is the whole list of one video's tags.
// A video that the model was trained on starts with its label as its review.

const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const model = JSON.parse($("[data-model]").textContent);
const columns = new Map(model.tags.map((tag, column) => [tag, column]));
const videos = all("[data-video]").map((element, number) => {
  const video = JSON.parse(element.textContent);
  const guesses = video.chosen.map((column) => model.tags[column]);
  return Object.assign(video, { number, guesses, review: video.labelled?.tags });
});
const readable = videos.filter((video) => video.status !== "error");

const tagsOf = (video) => video.review ?? video.guesses;
const scoreOf = (video, tag) => video.scores[columns.get(tag)];
const fold = (text) => text.normalize("NFKC").toLowerCase();
const hash = (text) => [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) >>> 0, 7);

// Local pages may all share one store, so a review is filed under this page's address and its video.
// It outlives a new report under the same name, unless that is about mostly other tags.
const keyOf = (video) => `vidtag ${location.pathname} ${video.id}`;
const vocabularyKey = `vidtag tags ${hash(JSON.stringify(model.tags))}`;
let unsaved = false;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    unsaved = true;
    $("#unsaved").hidden = false;
  }
}

function loadReviews(storage) {
  const related = new Map();
  for (const video of readable) {
    const saved = JSON.parse(storage.getItem(keyOf(video)));
    if (saved && !related.has(saved.vocabulary)) {
      const earlier = JSON.parse(storage.getItem(saved.vocabulary)) ?? [];
      related.set(saved.vocabulary, earlier.filter((tag) => columns.has(tag)).length * 2 >= earlier.length);
    }
    video.review = saved && related.get(saved.vocabulary) ? saved.tags : video.labelled?.tags;
  }
}

/** Keep `tags` as a video's review, or with null take the review back. */
function saveReview(video, tags) {
  video.review = tags ?? video.labelled?.tags;
  withStorage((storage) => {
    if (!tags) return storage.removeItem(keyOf(video));
    storage.setItem(vocabularyKey, JSON.stringify(model.tags));
    storage.setItem(keyOf(video), JSON.stringify({ tags, vocabulary: vocabularyKey }));
  });
}

/** How many videos have each tag: the model's tags first, then those that the user has added. */
function countTags() {
  const counts = new Map(model.tags.map((tag) => [tag, 0]));
  for (const video of readable) for (const tag of tagsOf(video)) counts.set(tag, (counts.get(tag) ?? 0) + 1);
  return counts;
}

/** What was typed, as tags in their known spelling. "cat, dog" is two, unless it is a known tag. */
function typedTags(text) {
  const known = new Map([...countTags().keys()].map((tag) => [fold(tag), tag]));
  const parts = known.has(fold(text.trim())) ? [text] : text.split(text.includes(";") ? ";" : ",");
  return parts.map((part) => known.get(fold(part.trim())) ?? part.trim()).filter(Boolean);
}

