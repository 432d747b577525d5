// The parts that show one video: its player, its keyframes, and a timeline for each tag.

import { clock, h, percent, svg, tinted } from "./dom.js";

/** A player that starts at `time`. If the browser cannot show the picture, `unplayable(player)` is called. */
export function player(url, time, unplayable) {
  const video = h("video", { controls: true, playsInline: true });
  const note = h("p", { role: "status", hidden: true });
  const element = Object.assign(h(".player", video, note), {
    video,
    time,
    load(source) {
      note.hidden = true;
      video.src = `${source}#t=${element.time.toFixed(3)}`;
      video.play().catch(() => {}); // the error event reports what matters
    },
    say(text) {
      Object.assign(note, { textContent: text, hidden: false });
    },
    seek(to) {
      element.time = to;
      if (video.readyState) video.currentTime = to;
    },
    stop() {
      video.removeAttribute("src");
      video.load();
    },
  });
  const fail = () => {
    element.stop();
    unplayable(element);
  };
  video.onerror = fail;
  // A browser that knows only the sound's codec plays on without a picture.
  video.onloadedmetadata = () => video.videoWidth || fail();
  video.ontimeupdate = () => video.readyState && (element.time = video.currentTime);
  element.load(url);
  return element;
}

/** Move the line on the timelines inside `element` as the video plays. */
export function showPlayhead(element, { video }, duration) {
  video.addEventListener("timeupdate", () => {
    element.style.setProperty("--playhead", `${(100 * video.currentTime) / duration}%`);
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
