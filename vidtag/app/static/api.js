// Talking to the server. It holds all the state; the page keeps only text that has not been entered yet.

import { fold, h } from "./dom.js";

const RETRY_MS = 1500;
const LOST = "vidtag review is not running. Start it again and open the address that it prints; keep this tab open.";

/** The server's latest state, plus `unsaved` (changes on their way) and `offline` (why they are waiting). */
export const state = { unsaved: 0, offline: null, asked: 0 };
const events = new EventTarget();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Call `listener` now and whenever `state` changes, until `signal` aborts. */
export function watch(listener, signal) {
  events.addEventListener("state", listener, { signal });
  listener();
}

/** Call `listener` whenever `value()` has changed. */
export function whenChanged(value, listener, signal) {
  let last = JSON.stringify(value());
  const check = () => {
    const now = JSON.stringify(value());
    if (now === last) return;
    last = now;
    listener();
  };
  watch(check, signal);
}

function update(changes) {
  if (changes.asked < state.asked) return; // a slow reply must not bring back an older state
  Object.assign(state, changes);
  events.dispatchEvent(new Event("state"));
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (response?.ok) return response.json();
  const lost = !response || response.status === 403;
  throw Object.assign(new Error(lost ? LOST : await response.text()), { temporary: lost || response.status === 503 });
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return request(`/api/${path}?${new URLSearchParams(given)}`);
}

let queue = Promise.resolve();

/** Make a change. Changes go one at a time, in order, and resolve once they are on disk. An answer is retried. */
export function change(action, details = {}) {
  const options = { method: "POST", body: JSON.stringify(details), headers: { "Content-Type": "application/json" } };
  const send = async () => {
    try {
      const reply = await request(`/api/${action}`, options);
      update({ ...reply, offline: null });
      return reply;
    } catch (error) {
      if (!error.temporary || action !== "answer") throw error;
      update({ offline: `Your last answers are not saved yet. ${error.message}` });
      return pause(RETRY_MS).then(send);
    }
  };
  update({ unsaved: state.unsaved + 1 });
  const done = queue.then(send).finally(() => update({ unsaved: state.unsaved - 1 }));
  queue = done.catch(() => {});
  return done;
}

/** Resolves when every change made so far is on disk. */
export const saved = () => queue;

export async function refresh() {
  try {
    update({ ...(await get("state")), ...(state.unsaved ? {} : { offline: null }) });
  } catch (error) {
    if (!state.unsaved) update({ offline: error.message });
  }
}

export async function keepFresh() {
  for (;;) {
    await pause(document.hidden ? 4000 : state.reading || state.learning ? 400 : 1200);
    await refresh();
  }
}

export const findTag = (name) => state.tags.find((tag) => fold(tag.name) === fold(name));

export function link(view, query = {}) {
  return `#${view}?${new URLSearchParams(query)}`;
}

const toastElement = h(".toast", { role: "status", popover: "manual" });
let toastTimer;

export function toast(text) {
  clearTimeout(toastTimer);
  document.body.append(Object.assign(toastElement, { textContent: text }));
  toastElement.showPopover();
  toastTimer = setTimeout(() => toastElement.remove(), 2500 + 40 * text.length);
}

/** A text field whose draft outlives the view and the page, until `entered()` is called. */
export function field(key, label, { value = "", ...properties } = {}) {
  const name = `vidtag draft ${state.table} ${key}`;
  const stored = (action) => {
    try {
      return action(localStorage);
    } catch {
      return null; // storage is switched off, so the draft lasts as long as the field
    }
  };
  const input = h("input", { ariaLabel: label, placeholder: label, autocomplete: "off", ...properties });
  input.value = stored((storage) => storage.getItem(name)) ?? value;
  input.addEventListener("input", () => stored((storage) => storage.setItem(name, input.value)));
  return Object.assign(input, { entered: () => stored((storage) => storage.removeItem(name)) });
}

export function form(name, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${name}`, { onsubmit }, children);
}
