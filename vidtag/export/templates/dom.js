// Building elements. People's text only ever becomes text nodes and properties, never markup.

export const $ = (selector, within = document) => within.querySelector(selector);

/** `h("button.primary", { onclick }, "Save")`. The properties are optional, and false children are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(element, rest.shift());
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function svg(viewBox, ...paths) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const element = make("svg");
  element.setAttribute("viewBox", viewBox);
  element.setAttribute("aria-hidden", "true");
  for (const path of paths) element.appendChild(make("path")).setAttribute("d", path);
  return element;
}

const ICONS = {
  logo: "M4 4h11.2a3 3 0 0 1 2.4 1.2l4.5 5.9a1.5 1.5 0 0 1 0 1.8l-4.5 5.9a3 3 0 0 1-2.4 1.2H4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zm4 4v8l7-4z",
  yes: "m5 12.5 4.5 4.5L19 7",
  no: "m6 6 12 12M18 6 6 18",
  add: "M12 5v14M5 12h14",
  next: "M5 12h14m-6-6 6 6-6 6",
  undo: "M9 14 4 9l5-5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
  redo: "m15 14 5-5-5-5m5 5H9.5a5.5 5.5 0 0 0 0 11H13",
  search: "M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14zm9 2-4-4",
  similar: "M9 9h11v11H9zM5 15H4V4h11v1",
  groups: "M4 4h7v7H4zm10 0h6v7h-6zM4 14h7v6H4zm10 0h6v6h-6z",
  film: "M3 5h18v14H3zm7 4v6l5-3z",
  menu: "M4 6h16M4 12h16M4 18h16",
  download: "M12 4v11m-5-5 5 5 5-5M5 20h14",
  settings: "M4 7h9m4 0h3M4 17h3m4 0h9M15 4v6M9 14v6",
};

export function icon(name) {
  const element = svg("0 0 24 24", ICONS[name]);
  element.classList.add("icon", `icon-${name}`);
  return element;
}

export const iconButton = (name, label, onclick) =>
  h("button.square", { type: "button", title: label, ariaLabel: label, onclick }, icon(name));

/** Give an element the colour of the tag with this number. Steps of the golden angle keep neighbours apart. */
export function tinted(element, number) {
  element.style.setProperty("--hue", (265 + number * 137.5) % 360);
  return element;
}

/** `0:02.5`, `1:02:03.0`. */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const start = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
/** Equal for spellings that differ in letter case, Unicode form or white space. */
export const fold = (text) => text.normalize("NFKC").toLowerCase().toUpperCase().trim().replace(/\s+/g, " ");
export const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** The bar and the sidebar that the app and the report share. On a phone the sidebar is a drawer. */
export function layout(tools, sidebar, main) {
  const drawer = (open) => document.body.classList.toggle("drawer", open);
  const menu = iconButton("menu", "Tags", () => drawer());
  menu.classList.add("menu");
  document.body.prepend(
    h("header.bar", menu, h("a.brand", { href: "#", ariaLabel: "vidtag" }, icon("logo"), h("span", "vidtag")), tools),
    h("aside", { onclick: (event) => void (event.target.closest(".item") && drawer(false)) }, sidebar),
    h(".shade", { onclick: () => drawer(false) }),
    main,
  );
  addEventListener("hashchange", () => drawer(false));
}

/** Show a dialog, and remove it once it is closed. */
export function openDialog(name, title, ...content) {
  const close = iconButton("no", "Close", () => dialog.close());
  const dialog = h(name, { ariaLabel: title }, h("header", h("h2", title), close), content);
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("pointerdown", (event) => {
    const box = dialog.getBoundingClientRect();
    const outside = event.x < box.left || event.x > box.right || event.y < box.top || event.y > box.bottom;
    if (event.target === dialog && outside) dialog.close();
  });
  document.body.appendChild(dialog).showModal();
  return dialog;
}

export function download(href, name) {
  h("a", { href, download: name }).click();
}
