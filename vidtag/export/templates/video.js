// The parts that show one video: its player, its keyframes, and a timeline for each tag.

import { clock, h, percent, svg, tinted } from "./dom.js";

/**
 * A player that starts at `time`. If the browser cannot show the picture, `unplayable()` is called.
 * What is loaded may be only a span of the video; to go beyond that, `elsewhere()` is called.
 */
export function player(url, time, unplayable, elsewhere = () => {}) {
  const video = h("video", { controls: true, playsInline: true });
  const note = h("p", { role: "status", hidden: true });
  let [start, end] = [0, Infinity];
  const element = Object.assign(h(".player", video, note), {
    video,
    time,
    load(source, span = [0, Infinity]) {
      [[start, end], note.hidden] = [span, true];
      video.src = `${source}#t=${(element.time - start).toFixed(3)}`;
      video.play().catch(() => {}); // the error event reports what matters
    },
    say(text) {
      Object.assign(note, { textContent: text, hidden: false });
    },
    seek(to) {
      element.time = to;
      if (to < start || to >= end) elsewhere();
      else if (video.readyState) video.currentTime = to - start;
    },
    stop() {
      video.removeAttribute("src");
      video.load();
    },
  });
  const fail = () => {
    element.stop();
    unplayable();
  };
  video.onerror = fail;
  video.onloadedmetadata = () => {
    if (!video.videoWidth) return fail(); // a browser that knows only the sound's codec plays on
    if (Math.abs(start + video.currentTime - element.time) > 0.1) element.seek(element.time);
  };
  video.ontimeupdate = () => video.readyState && (element.time = start + video.currentTime);
  video.onended = () => end < Infinity && element.seek(end);
  element.load(url);
  return element;
}

/** Move the line on the timelines inside `element` as the video plays. */
export function showPlayhead(element, screen, duration) {
  screen.video.addEventListener("timeupdate", () => {
    element.style.setProperty("--playhead", `${(100 * screen.time) / duration}%`);
  });
}

export function picture(src, time, onclick) {
  const label = `Play from ${clock(time)}`;
  const image = h("img", { alt: "", loading: "lazy", src });
  return h("button.picture", { title: label, ariaLabel: label, onclick }, image, h("time", clock(time)));
}

export const chip = (tag, number) => tinted(h("span.chip", tag), number);

export function timeAt(event, timeline, duration) {
  const box = timeline.getBoundingClientRect();
  return duration * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
}

/** A tag's name, score and timeline. The height is the score at that time, and the bar marks the model's ranges. */
export function tagRow({ duration, steps }, { name, number, score, chosen, levels, ranges, best }, seek) {
  const ends = [...steps.slice(1), duration];
  const outline = levels.map((level, index) => `V${1000 - level}H${ends[index]}`).join("");
  const bars = ranges.map(([start, end]) => `M${start} 860h${Math.max(end - start, duration / 300)}V1000H${start}z`);
  const graph = svg(`0 0 ${duration} 1000`, `M0 1000${outline}V1000z`, bars.join(""));
  graph.setAttribute("preserveAspectRatio", "none");
  const pointed = h("time");
  const timeline = h("button.timeline", { ariaLabel: `Play ${name}` }, graph, pointed);
  timeline.onclick = (event) => seek(event.detail ? timeAt(event, timeline, duration) : best);
  timeline.onpointermove = (event) => {
    const time = timeAt(event, timeline, duration);
    timeline.style.setProperty("--pointer", `${(100 * time) / duration}%`);
    pointed.textContent = clock(time);
  };
  const label = h(".label", chip(name, number), score !== null && h("span.score", percent(score)));
  return tinted(h(chosen ? ".row.chosen" : ".row", { role: "group", ariaLabel: name }, label, timeline), number);
}
