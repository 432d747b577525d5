// The list, the totals around it, and what clicks and keys do.

const PAGE_SIZE = 40;

let listed = []; // fixed until a filter changes, so that a card never moves while it is being reviewed
let position = 0; // of the current video in `listed`
let noticeTimer;

const number = (count) => count.toLocaleString("en");
const counted = (count) => `${number(count)} video${count === 1 ? "" : "s"}`;
const pageOf = (index) => Math.floor(index / PAGE_SIZE);
const currentCard = () => $("#cards").children[position % PAGE_SIZE];

function applyFilters() {
  listed = matchingVideos();
  position = 0;
  const failed = videos.length - readable.length;
  const share = listed.length < videos.length ? `${number(listed.length)} of ` : "";
  $("#count").textContent = share + counted(videos.length) + (failed ? ` · ${number(failed)} could not be read` : "");
  $("#empty").hidden = listed.length > 0;
  const score = filter.score ?? model.thresholds[columns.get(filter.tag)] ?? 0;
  $("#score").value = score;
  $("#score").disabled = filter.tag !== null && !columns.has(filter.tag);
  $("#score-value").textContent = decimal(score);
  $("#score-hint").textContent = filter.tag === null ? "For a video’s best tag." : "Lower it to see near misses.";
  drawPage();
}

function drawPage() {
  const [page, pages] = [pageOf(position), pageOf(listed.length - 1) + 1];
  $("#cards").replaceChildren(...listed.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(drawCard));
  currentCard()?.classList.add("current");
  $("#pages").hidden = pages < 2;
  $("#page").textContent = `Page ${page + 1} of ${pages}`;
  $("#previous").disabled = page === 0;
  $("#next").disabled = page === pages - 1;
  scrollTo(0, 0);
}

function drawTotals() {
  const reviewed = readable.filter(SHOWN.reviewed).length;
  $("#reviewed").textContent = `${number(reviewed)} of ${number(readable.length)} reviewed`;
  Object.assign($("#progress"), { max: readable.length || 1, value: reviewed });
  $("#scope [value=reviewed]").textContent = `Reviewed videos only (${number(reviewed)})`;
  $("#scope [value=all]").textContent = `Also unreviewed guesses (${number(readable.length)})`;

  const counts = new Map([[null, videos.length], ...countTags()]);
  for (const tag of counts.keys()) if (!tagButtons.has(tag)) addTagButton(tag);
  for (const [tag, button] of tagButtons) {
    const text = number(counts.get(tag) ?? 0);
    if (button.lastChild.textContent !== text) button.lastChild.textContent = text;
    button.hidden = !counts.has(tag) && tag !== filter.tag;
    button.ariaPressed = tag === filter.tag;
  }
}

const tagButtons = new Map();

function addTagButton(tag) {
  const button = copy("tag");
  $(".name", button).textContent = button.title = tag ?? "Any tag";
  button.addEventListener("click", () => {
    Object.assign(filter, { tag: tag === filter.tag ? null : tag, score: null });
    drawTotals();
    applyFilters();
    currentCard()?.focus({ preventScroll: true });
  });
  tagButtons.set(tag, button);
  $("#tags").append(button);
  if (tag === null) return;
  colour(button, tag);
  $("#known-tags").append(new Option(tag, tag));
}

function goTo(index) {
  if (index < 0 || index >= listed.length) return;
  const turned = pageOf(index) !== pageOf(position);
  position = index;
  if (turned) drawPage();
  currentCard().focus({ preventScroll: true });
  currentCard().scrollIntoView({ block: "nearest" });
  makeCurrent(currentCard());
}

function makeCurrent(card) {
  position = listed.indexOf(card.video);
  $(".card.current")?.classList.remove("current");
  card.classList.add("current");
}

function review(card, tags) {
  if (card.video.status === "error") return;
  saveReview(card.video, tags && [...new Set(tags)]);
  updateCard(card);
  drawTotals();
}

function decide(card, tag, accepted) {
  const tags = tagsOf(card.video);
  review(card, accepted ? [...tags, tag] : tags.filter((other) => other !== tag));
}

function notify(text) {
  $("#notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => $("#notice").replaceChildren(), 8000);
}

function download() {
  const chosen = readable.filter(SHOWN[$("#scope").value]);
  if (chosen.length === 0) {
    return notify("No video is reviewed yet. Confirm or correct some, or choose “Also unreviewed guesses”.");
  }
  downloadLabels(chosen);
  const open = readable.filter(SHOWN.open).length;
  const fate = $("#scope").value === "all" ? "Listed with the model’s guesses" : "Left out";
  notify(`tags.csv lists ${counted(chosen.length)}.${open ? ` ${fate}: ${number(open)} not yet reviewed.` : ""}`);
}

const CLICKS = {
  accept: (card, button) => decide(card, button.closest(".row").tag, true),
  reject: (card, button) => decide(card, button.closest(".row").tag, false),
  confirm: (card) => review(card, tagsOf(card.video)),
  undo: (card) => review(card, null),
  play: (card, button, event) => {
    const pointed = event.detail > 0 && button.matches(".timeline");
    play(card.video, pointed ? timeUnder(event, button) : button.time);
  },
};

const KEYS = {
  j: () => goTo(position + 1),
  k: () => goTo(position - 1),
  d: download,
  "/": () => $("#search").select(),
};
const CARD_KEYS = {
  a: (card) => $(".add input", card).focus(),
  p: (card) => $(".timeline", card)?.click(),
  u: CLICKS.undo,
  enter: (card) => {
    CLICKS.confirm(card);
    goTo(position + 1);
  },
};
for (let digit = 1; digit <= 9; digit++) {
  CARD_KEYS[digit] = (card) => {
    const row = all(".row", card)[digit - 1];
    if (row) decide(card, row.tag, !tagsOf(card.video).includes(row.tag));
  };
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("#player").open) return;
  const [key, { target }] = [event.key.toLowerCase(), event];
  if (target.matches("input:not([type=range])")) {
    if (key !== "escape" && !(key === "enter" && target.id === "search")) return;
    target.form?.reset();
    goTo(position);
  } else if (key === "enter" && target.matches("button, select")) {
    return;
  } else if (Object.hasOwn(KEYS, key)) {
    KEYS[key]();
  } else if (Object.hasOwn(CARD_KEYS, key) && currentCard()) {
    goTo(position); // never change a card that is out of sight
    if (!event.repeat) CARD_KEYS[key](currentCard());
  } else {
    return;
  }
  event.preventDefault();
}

$("#cards").addEventListener("click", (event) => {
  const [card, button] = [event.target.closest(".card"), event.target.closest("[data-action]")];
  if (!button) return;
  // After a click with the mouse, Enter should confirm the card and not press the button again.
  if (event.detail > 0) card.focus({ preventScroll: true });
  CLICKS[button.dataset.action](card, button, event);
});
$("#cards").addEventListener("submit", (event) => {
  event.preventDefault();
  const card = event.target.closest(".card");
  const typed = typedTags($("input", event.target).value);
  if (typed.length) review(card, [...tagsOf(card.video), ...typed]);
  event.target.reset();
  card.focus({ preventScroll: true });
});
$("#cards").addEventListener("focusin", (event) => makeCurrent(event.target.closest(".card")));
$("#cards").addEventListener("pointermove", followPointer);
for (const id of ["#search", "#show", "#order"]) $(id).addEventListener("input", applyFilters);
$("#score").addEventListener("input", () => {
  filter.score = Number($("#score").value);
  applyFilters();
});
$("#previous").addEventListener("click", () => goTo((pageOf(position) - 1) * PAGE_SIZE));
$("#next").addEventListener("click", () => goTo((pageOf(position) + 1) * PAGE_SIZE));
$("#download").addEventListener("click", download);
addEventListener("keydown", onKey);
addEventListener("DOMContentLoaded", () => all(".card").forEach(drawPictures));
addEventListener("beforeunload", (event) => {
  if (unsaved && readable.some(SHOWN.reviewed)) event.preventDefault();
});
// The same page may be open in another tab.
addEventListener("storage", () => {
  if (!unsaved) withStorage(loadReviews);
  all(".card:not(.error)").forEach(updateCard);
  drawTotals();
});

withStorage(loadReviews);
drawTotals();
applyFilters();
