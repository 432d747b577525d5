// A grid of moments, on which to answer yes or no by mouse, keyboard or touch.

import { change, findTag, get, link, saved, state, whenChanged } from "./api.js";
import { $, fileName, h, icon, iconButton, percent } from "./dom.js";
import { chip, picture } from "./video.js";
import { openVideo, sharpen } from "./viewer.js";

export const similarTo = (video, time) => link("search", { like: video, time });

/** A moment's picture and name. A click plays it. */
export function tile(moment, tag) {
  const { video, keyframe, time } = moment;
  const image = picture(`/media/${video}/thumbnail/${keyframe}`, time, () => openVideo(video, time, tag));
  sharpen($("img", image));
  const similar = iconButton("similar", "More like this", () => (location.hash = similarTo(video, time)));
  const name = h("span.name", { title: moment.name }, fileName(moment.name));
  return h(
    "article.tile",
    { moment, ariaLabel: moment.name },
    image,
    similar,
    h(".caption", name, moment.score != null && h("span.score", percent(moment.score))),
    moment.note && h("p.note", moment.note),
    moment.tags?.length > 0 && h(".chips", moment.tags.map((name) => chip(name, findTag(name)?.number))),
  );
}

/**
 * `tag()` is the tag that answers are about, and `whole()` whether they are about whole videos.
 * `finished()` is called once every tile has an answer on disk, and `next()` when Enter is pressed.
 */
export function answerGrid({ tag, whole = () => false, finished, next, signal }) {
  const element = h(".grid");
  const tiles = () => [...element.children];
  const current = () => $(".current", element);
  const span = ({ moment }) => (whole() ? {} : { start: moment.start, end: moment.end });

  function mark(each, said) {
    each.said = said;
    each.classList.toggle("yes", said === true);
    each.classList.toggle("no", said === false);
    $("button.yes", each).ariaPressed = said === true;
    $("button.no", each).ariaPressed = said === false;
  }

  function select(each) {
    current()?.classList.remove("current");
    each.classList.add("current");
  }

  function move(step) {
    const target = tiles()[tiles().indexOf(current()) + step];
    if (!target) return;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
  }

  async function answer(chosen, present) {
    const name = tag();
    if (!name || chosen.length === 0) return;
    const answers = chosen.map((each) => ({ video: each.moment.video, present, ...span(each) }));
    const saving = (step) => {
      for (const each of chosen) each.classList.toggle("saving", (each.saving += step) > 0);
    };
    for (const each of chosen) Object.assign(each, { answered: present !== null });
    saving(1);
    await change("answer", { tag: name, answers }).finally(() => saving(-1));
    for (const each of chosen) mark(each, present);
    if (chosen[0].isConnected && tiles().every((each) => each.answered && !each.saving)) finished?.();
  }

  const unanswered = () => tiles().filter((each) => !each.answered);

  // An answer for the rest must not reach pictures that were never on the screen.
  const seen = new IntersectionObserver(
    (entries) => entries.forEach((entry) => (entry.target.parentNode.seen ||= entry.intersectionRatio > 0.5)),
    { threshold: 0.6, rootMargin: "-60px 0px" },
  );

  function answerRest(present) {
    answer(unanswered().filter((each) => each.seen), present);
    const [first] = tag(false) ? unanswered() : [];
    first?.focus({ preventScroll: true });
    first?.scrollIntoView({ block: "start" });
  }

  function answerTile(moment) {
    const each = Object.assign(tile(moment, tag(false)), { tabIndex: -1, saving: 0 });
    const button = (kind, label, present) => {
      const onclick = (event) => {
        if (event.detail) each.focus({ preventScroll: true }); // so that Enter does not press it again
        answer([each], each.answered && each.said === present ? null : present);
      };
      return h(`button.${kind}`, { onclick }, icon(kind), label);
    };
    each.append(h(".verdict", button("yes", "Yes", true), button("no", "No", false)));
    seen.observe(each.firstChild);
    each.addEventListener("focusin", () => select(each));
    mark(each, moment.said ?? null);
    each.answered = each.said !== null && !moment.note; // a label that is in doubt is asked again
    return each;
  }

  /** Undo, another tab or a spreadsheet may have changed what was said. */
  async function refreshMarks() {
    await saved();
    const [shown, revision, name] = [tiles(), state.revision, tag(false)];
    const moments = shown.map((each) => [each.moment.video, ...Object.values(span(each))].join(":"));
    const said = name && shown.length ? await get("said", { tag: name, moments }) : shown.map(() => null);
    if (revision !== state.revision || name !== tag(false)) return;
    shown.forEach((each, index) => {
      if (each.saving || each.said === said[index]) return;
      mark(each, said[index]);
      each.answered = each.said !== null;
    });
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]") || element.inert || !current()) return;
    const [key, { target }] = [event.key.toLowerCase(), event];
    if (target.matches("input, select") || (target.matches("button, a, summary") && ["enter", " "].includes(key))) return;
    const columns = getComputedStyle(element).gridTemplateColumns.split(" ").length;
    const say = (present) => {
      if (event.repeat) return;
      if (event.shiftKey) return answerRest(present);
      answer([current()], present);
      move(1);
    };
    const action = {
      y: () => say(true),
      n: () => say(false),
      backspace: () => answer([current()], null),
      arrowright: () => move(1),
      arrowleft: () => move(-1),
      arrowdown: () => move(columns),
      arrowup: () => move(-columns),
      " ": () => $(".picture", current()).click(),
      m: () => $(".square", current()).click(),
      enter: next,
    }[key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  addEventListener("keydown", onKey, { signal });
  whenChanged(() => state.revision, refreshMarks, signal);
  const rest = (kind, present) =>
    h(`button.${kind}`, { onclick: () => answerRest(present) }, icon(kind), `Rest are ${kind}`);
  return {
    element,
    refreshMarks,
    unanswered,
    restButtons: [rest("yes", true), rest("no", false)],
    show(moments) {
      seen.disconnect();
      element.replaceChildren(...moments.map(answerTile));
      if (moments.length) select(element.firstChild);
    },
  };
}

export const keyHints = () =>
  h(
    "p.keys",
    [["Y", "yes"], ["N", "no"], ["Shift", "the rest"], ["Space", "play"], ["Enter", "next"]].map(([key, does]) =>
      h("span", h("kbd", key), does),
    ),
  );
