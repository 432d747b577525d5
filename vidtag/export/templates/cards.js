// Drawing one video's card. The user's text only ever goes into textContent and attributes.

const RUNNERS_UP = 2;

const copy = (name) => $(`#${name}-template`).content.firstElementChild.cloneNode(true);
const decimal = (thousandths) => (thousandths / 1000).toFixed(2);

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const start = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** Steps of the golden angle keep neighbouring tags' colours apart. */
function colour(element, tag) {
  element.style.setProperty("--hue", (265 + (columns.get(tag) ?? hash(tag)) * 137.5) % 360);
  return element;
}

function drawCard(video) {
  const card = Object.assign(copy("card"), { video, ariaLabel: video.name });
  const cut = video.name.lastIndexOf("/") + 1;
  card.classList.add(video.status);
  $("h2", card).textContent = video.name.slice(cut);
  const length = video.status === "error" ? "" : clock(video.duration);
  $(".details", card).textContent = [length, video.name.slice(0, cut)].filter(Boolean).join(" · ");
  if (video.status !== "ok") {
    $(".problem", card).textContent = `${video.status === "error" ? "Not read" : "Partly read"}: ${video.message}`;
  }
  if (video.status !== "error") {
    $(".rows", card).append(...startingTags(video).map((tag) => drawRow(video, tag)));
    drawPictures(card);
    updateCard(card);
  }
  return card;
}

/** The model's choices, its nearest misses, and the tag filtered by. */
function startingTags(video) {
  const others = Object.keys(video.timelines)
    .map(Number)
    .filter((column) => !video.chosen.includes(column))
    .sort((a, b) => margin(video.scores[a], a) - margin(video.scores[b], b))
    .slice(0, RUNNERS_UP)
    .map((column) => model.tags[column]);
  return [...new Set([...video.guesses, ...others, ...(filter.tag === null ? [] : [filter.tag])])];
}

/** Does nothing until the browser has read as far as the pictures. */
function drawPictures(card) {
  const { video } = card;
  const source = $(`#pictures-${video.number}`);
  if (!source?.nextSibling || !source.textContent || $(".picture", card)) return;
  const pictures = source.textContent.split(" ").map((jpeg, index) => {
    const time = video.times[index];
    const picture = Object.assign(copy("picture"), { time, title: `Play from ${clock(time)}` });
    $("img", picture).src = `data:image/jpeg;base64,${jpeg}`;
    $("time", picture).textContent = clock(time);
    for (const column of video.chosen.filter((column) => video.timelines[column].best === time)) {
      const tag = model.tags[column];
      const dot = Object.assign(document.createElement("span"), { className: "dot", title: `Best moment of ${tag}` });
      $(".marks", picture).append(colour(dot, tag));
    }
    return picture;
  });
  $(".strip", card).append(...pictures);
}

function drawRow(video, tag) {
  const row = Object.assign(colour(copy("row"), tag), { tag });
  const [score, column] = [scoreOf(video, tag), columns.get(tag)];
  Object.assign($(".chip", row), { textContent: tag, title: tag });
  $(".score", row).textContent = score === undefined ? "new" : decimal(score);
  if (score !== undefined) $(".score", row).title = `Chosen from ${decimal(model.thresholds[column])}`;
  for (const button of all(".verdict button", row)) button.ariaLabel = `${button.title} ${tag}`;

  const timeline = video.timelines[column];
  Object.assign($(".timeline", row), { time: timeline?.best ?? 0, ariaLabel: `Play ${tag}` });
  if (timeline) {
    const ends = [...video.steps.slice(1), video.duration];
    const steps = timeline.levels.map((level, index) => `V${1000 - level}H${ends[index]}`);
    const least = video.duration / 300;
    const ranges = timeline.ranges.map(([start, end]) => `M${start} 830h${Math.max(end - start, least)}V1000H${start}z`);
    $(".timeline svg", row).setAttribute("viewBox", `0 0 ${video.duration} 1000`);
    $(".levels", row).setAttribute("d", `M0 1000${steps.join("")}V1000z`);
    $(".ranges", row).setAttribute("d", ranges.join(""));
  }
  return row;
}

/** Show the video's review. Rows stay where they are, so that the number keys keep their meaning. */
function updateCard(card) {
  const { video } = card;
  const [tags, reviewed] = [tagsOf(video), Boolean(video.review)];
  const drawn = all(".row", card).map((row) => row.tag);
  $(".rows", card).append(...tags.filter((tag) => !drawn.includes(tag)).map((tag) => drawRow(video, tag)));
  all(".row", card).forEach((row, index) => {
    const on = tags.includes(row.tag);
    row.classList.toggle("on", on);
    row.classList.toggle("rejected", !on && video.guesses.includes(row.tag));
    $("kbd", row).textContent = index < 9 ? index + 1 : "";
    $("[data-action=accept]", row).ariaPressed = reviewed && on;
    $("[data-action=reject]", row).ariaPressed = reviewed && !on;
  });
  card.classList.toggle("reviewed", reviewed);
  const done = video.review === video.labelled?.tags ? "✓ Your label" : "✓ Reviewed";
  $(".confirm", card).textContent = reviewed ? done : tags.length ? "Confirm tags" : "Confirm no tags";
  $(".outcome", card).textContent = reviewed ? `In tags.csv: ${tags.join("; ") || "no tags"}` : "";
}

function timeUnder(event, timeline) {
  const box = timeline.getBoundingClientRect();
  const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  return share * timeline.closest(".card").video.duration;
}

/** Over a timeline, show the time and point out the nearest picture. */
function followPointer(event) {
  $(".picture.near")?.classList.remove("near");
  const timeline = event.target.closest(".timeline");
  if (!timeline) return;
  const [card, time] = [timeline.closest(".card"), timeUnder(event, timeline)];
  timeline.style.setProperty("--at", `${(100 * time) / card.video.duration}%`);
  $("time", timeline).textContent = clock(time);
  const distance = (picture) => Math.abs(picture.time - time);
  const [nearest] = all(".picture", card).sort((a, b) => distance(a) - distance(b));
  if (!nearest) return;
  nearest.classList.add("near");
  const strip = nearest.parentElement;
  strip.scrollLeft = nearest.offsetLeft - (strip.clientWidth - nearest.offsetWidth) / 2;
}

