// Looking at one video, and saying where in it each tag is.

import { change, field, form, get, link, state, toast, whenChanged } from "./api.js";
import { $, clock, fileName, fill, h, icon, iconButton, openDialog } from "./dom.js";
import { picture, player, showPlayhead, tagRow, timeAt } from "./video.js";

const DRAG_PIXELS = 6;

// Large pictures are decoded on request. They are fetched one at a time, and only for what is in view,
// so that they never take all of the browser's connections and hold up an answer.
let sharpening = Promise.resolve();
const inView = new IntersectionObserver((entries) => {
  for (const { target: image } of entries.filter((entry) => entry.isIntersecting)) {
    inView.unobserve(image);
    sharpening = sharpening.then(async () => {
      if (!image.isConnected) return;
      const large = h("img", { src: image.src.replace("/thumbnail/", "/frame/") });
      await large.decode().then(() => (image.src = large.src), () => {}); // the thumbnail stays
    });
  }
});

/** Replace a thumbnail with a large picture, once it is in view. */
export function sharpen(image) {
  inView.observe(image);
  return image;
}

/** Plays the file itself if the browser can, and otherwise copies that the server makes, a part at a time. */
function playerOf({ id, duration }, time) {
  let [converted, waiting] = [false, false];
  async function convert() {
    if (waiting) return;
    converted = waiting = true;
    screen.stop();
    screen.say("Making a preview that this browser can play…");
    try {
      while (screen.isConnected) {
        const { ready, span: [start, end] } = await get("preview", { video: id, time: screen.time });
        const span = [start, end < duration ? end : Infinity];
        if (!ready || screen.time < start || screen.time >= span[1] || !screen.isConnected) continue;
        if (end < duration) get("preview", { video: id, time: end }).catch(() => {}); // starts on the next
        return screen.load(`/media/${id}/preview?time=${start}`, span);
      }
    } catch (error) {
      screen.say(error.message);
    } finally {
      waiting = false;
    }
  }
  const unplayable = () => (converted ? screen.say("This browser cannot play the video.") : convert());
  const screen = player(`/media/${id}/file`, time, unplayable, convert);
  return screen;
}

/** Seconds, `m:ss` or `h:mm:ss`. */
function parseTime(text) {
  if (!/^\d+(:\d+){0,2}([.,]\d*)?$/.test(text.trim())) throw new Error(`“${text}” is not a time. Write 75 or 1:15.0.`);
  return text.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
}

/** A tag's row, with the person's ranges on its timeline and listed under it. */
function editableRow(video, tag, screen) {
  const row = tagRow(video, tag, screen.seek);
  const timeline = $(".timeline", row);
  const answer = (details) => change("answer", { tag: tag.name, answers: [{ video: video.id, ...details }] });
  const put = (range, a, b) => {
    const replaces = range.start === undefined ? null : [range.start, range.end];
    return answer({ present: range.present, start: Math.min(a, b), end: Math.max(a, b), replaces });
  };
  const place = (element, a, b) => {
    const [from, to] = [a, b].map((time) => 100 * Math.min(time / video.duration, 1));
    Object.assign(element.style, { left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` });
    return element;
  };

  /** One end of `range` follows the pointer, and the other stays at `anchor`. */
  function drag(down, element, range, anchor) {
    if (down.button) return;
    down.stopPropagation();
    const dragging = new AbortController();
    const on = (name, listener) => addEventListener(name, listener, { signal: dragging.signal });
    let time = null;
    row.classList.add("dragging");
    on("pointermove", (event) => {
      if (time === null && Math.abs(event.clientX - down.clientX) < DRAG_PIXELS) return;
      time = Math.round(10 * timeAt(event, timeline, video.duration)) / 10;
      if (!element.isConnected) timeline.append(element);
      place(element, anchor, time);
      screen.seek(time);
    });
    for (const name of ["pointerup", "pointercancel"]) {
      on(name, () => {
        dragging.abort();
        row.classList.remove("dragging");
        if (name === "pointerup" && time !== null && time !== anchor) put(range, anchor, time);
        else if (range.start === undefined) element.remove();
        else place(element, range.start, range.end);
      });
    }
  }

  timeline.onpointerdown = (event) => {
    drag(event, h("span.range"), { present: true }, Math.round(10 * timeAt(event, timeline, video.duration)) / 10);
  };
  for (const range of tag.answers) {
    const element = h(range.present ? "span.range" : "span.range.denied");
    const handle = (anchor) => h("span.handle", { onpointerdown: (event) => drag(event, element, range, anchor) });
    timeline.append(place(fill(element, handle(range.end), handle(range.start)), range.start, range.end));
  }

  const listed = tag.answers.map((range, index) => {
    const input = (side, label) => {
      const key = `${video.id} ${tag.name} ${range.start} ${side}`;
      const element = field(key, label, { value: clock(range[side]), inputMode: "decimal", name: `${tag.name} ${index} ${side}` });
      element.onchange = async () => {
        const moved = { ...range, [side]: parseTime(element.value) };
        if (moved.start >= moved.end) return toast("A range must end after it starts.");
        const saving = put(range, moved.start, moved.end);
        Object.assign(range, moved); // the other end may be typed before the row is drawn again
        element.entered();
        await saving;
      };
      return element;
    };
    const remove = iconButton("no", "Remove range", () => answer({ ...range, present: null }));
    return h(range.present ? ".span" : ".span.denied", !range.present && "not", input("start", "Start"), "–", input("end", "End"), remove);
  });

  const whole = (kind, present) => {
    const label = present ? `This video shows ${tag.name}` : `This video never shows ${tag.name}`;
    const button = iconButton(kind, label, () => answer({ present: tag.said === present ? null : present }));
    button.classList.add(kind);
    return Object.assign(button, { ariaPressed: tag.said === present });
  };
  const add = iconButton("add", `Add a range of ${tag.name} here`, () => {
    const start = Math.max(Math.min(Math.floor(10 * screen.time) / 10, video.duration - 1), 0);
    put({ present: true }, start, Math.min(start + Math.max(2, Math.round(video.duration / 30)), video.duration));
  });
  row.append(h(".verdict", add, whole("yes", true), whole("no", false)), listed.length ? h(".spans", listed) : "");
  return row;
}

/** `tag`, if given, comes first among the timelines. */
export async function openVideo(id, time, tag) {
  const load = () => get("video", { video: id, tag: tag || null });
  let video = await load();
  if ($("dialog.viewer")) return;
  const screen = playerOf(video, time);
  const rows = h(".rows.editable");
  const order = [];
  let drawn;

  function draw() {
    // Replacing the rows would lose a drag, or a click that is under way.
    if ($(".dragging", rows) || drawn === JSON.stringify(video)) return;
    drawn = JSON.stringify(video);
    const focused = rows.contains(document.activeElement) ? document.activeElement : null;
    for (const { name } of video.tags) if (!order.includes(name)) order.push(name); // rows keep their places
    const tags = video.tags.toSorted((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
    if (focused) focused.onchange = null; // half-typed text is a draft, and comes back in the new field
    fill(rows, tags.map((each) => editableRow(video, each, screen)));
    const same = (each) => each.name === focused.name && each.ariaLabel === focused.ariaLabel;
    if (focused) [...rows.querySelectorAll("input, button")].find(same)?.focus();
  }

  const added = field(`add to ${id}`, "Add a tag to this video");
  added.setAttribute("list", "tags");
  const add = async () => {
    await change("answer", { tag: added.value, answers: [{ video: id, present: true }] });
    added.entered();
    added.value = "";
  };
  const similar = () => (location.hash = link("search", { like: id, time: screen.time.toFixed(2) }));
  const keyframes = video.keyframes.map(([keyframe, at]) => {
    const element = picture(`/media/${id}/thumbnail/${keyframe}`, at, () => screen.seek(at));
    sharpen($("img", element));
    return element;
  });
  const dialog = openDialog(
    "dialog.viewer",
    fileName(video.name),
    h(".stage", screen, h(".keyframes", keyframes)),
    video.message && h("p.notice.problem", `Partly read: ${video.message}`),
    rows,
    h(
      ".line",
      form(".line", add, added, h("button", "Add")),
      h("p.muted", "Drag along a timeline to mark a range, and drag its ends to adjust it."),
      h("button", { onclick: similar }, icon("similar"), "More like this moment"),
    ),
  );
  $("h2", dialog).append(h("span.muted", video.name.slice(0, -fileName(video.name).length)));
  const open = new AbortController();
  dialog.addEventListener("close", () => {
    open.abort();
    screen.stop();
  });
  addEventListener("hashchange", () => dialog.close(), { signal: open.signal });
  let latest = 0;
  const reload = async () => {
    const [ticket, fresh] = [++latest, await load()];
    if (ticket === latest) draw((video = fresh));
  };
  whenChanged(() => [state.revision, state.fitted], reload, open.signal);
  showPlayhead(dialog, screen, video.duration);
  draw();
  screen.video.focus();
}
