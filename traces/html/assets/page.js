// What every page is made of. Text only ever enters the page as a text node, or as pixels.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const PALETTE = ["#3574d9", "#e08a1e", "#22a178", "#9166d6", "#d9534f", "#1d9fb8", "#d4619f", "#8a9a2b", "#a8764f", "#7b8698"];
const STATE_COLOURS = {
  busy: PALETTE[0],
  semaphore: "#e6b450",
  memory: PALETTE[4],
  hazard: PALETTE[6],
  throttle: PALETTE[3],
  startup: PALETTE[2],
  queue: "#9aa5b8",
  fault: "#8f1d18",
  barrier: "#e6b450",
  pipe_busy: PALETTE[5],
  dependency: PALETTE[3],
  no_warp: "#9aa5b8",
};
const stateColour = (state) => STATE_COLOURS[state] ?? PALETTE[9];
const seriesColour = (index) => PALETTE[index % PALETTE.length];
const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function el(tag, { style, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  for (const child of children.flat()) {
    if (child !== null && child !== undefined && child !== false) element.append(child);
  }
  return element;
}

const digits = (value, count = 4) => String(Number(value.toPrecision(count)));
const whole = (value) => Math.round(value).toLocaleString("en-US");

/** Never rounds something to nothing, or most to all. */
function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(share < 1 ? Math.min(100 * share, 99.9) : 100 * share).toFixed(1)}%`;
}

function metric(value, unit, count = 4) {
  const step = value > 0 ? Math.max(-4, Math.min(6, Math.floor(Math.log10(value) / 3 + 1e-9))) : 0;
  return `${digits(value / 1000 ** step, count)}\u00a0${["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"][step + 4]}${unit}`;
}

function size(bytes) {
  const step = bytes >= 1 ? Math.min(5, Math.floor(Math.log2(bytes) / 10)) : 0;
  return `${digits(bytes / 1024 ** step)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][step]}`;
}

const duration = (seconds) => (seconds >= 1 ? `${digits(seconds)} s` : metric(seconds, "s"));
const shortened = (text, most = 60) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const squareMillimetres = (mm2) => `${mm2 < 1000 ? digits(mm2, 3) : whole(mm2)}\u00a0mm²`;
const greatest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const least = (values) => values.reduce((low, value) => Math.min(low, value), Infinity);
const sum = (values) => values.reduce((total, value) => total + value, 0);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const main = el("main");
const tip = el("div", { id: "tip", hidden: true });
const painters = [];

/** Paints when the page is complete, and again whenever its colours or its width change. */
const onPaint = (painter) => painters.push(painter);
const paintAll = () => painters.forEach((painter) => painter());

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  paintAll();
}

/** `build` adds the cards. The address may end in #light or #dark; otherwise the system chooses. */
function page(title, subtitle, build) {
  addEventListener("error", (event) => main.prepend(el("section", { id: "broken", className: "wide bad" }, event.message)));
  const flip = () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  document.body.append(
    el("header", {},
      el("div", {}, el("div", { className: "brand" }, "Systole"), el("h1", {}, title), el("p", { className: "soft" }, subtitle)),
      el("button", { id: "theme", onclick: flip }, "Light / dark")),
    main,
    el("footer", {}, `Simulated by Systole. Charts by Chart.js ${Chart.version}, under the MIT licence.`),
    tip);
  build();
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const followSystem = () => setTheme(dark.matches ? "dark" : "light");
  dark.addEventListener("change", followSystem);
  addEventListener("resize", paintAll);
  if (["#light", "#dark"].includes(location.hash)) setTheme(location.hash.slice(1));
  else followSystem();
  document.body.dataset.readyMs = Math.round(performance.now());
}

function card(id, title, about, wide = false) {
  const section = el("section", { id, className: wide ? "wide" : "" }, el("h2", {}, title));
  if (about) section.append(el("p", { className: "about" }, about));
  main.append(section);
  return section;
}

/** Each is [label, value, detail]. */
function tiles(figures) {
  const tile = ([label, value, detail]) =>
    el("div", { className: "tile" }, el("span", {}, label), el("b", {}, value), el("span", {}, detail));
  main.append(el("div", { className: "tiles wide" }, figures.filter(Boolean).map(tile)));
}

/** `numeric` says, by a column's index, whether it is set flush right. */
function table(headers, rows, numeric = (column) => column > 0) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell, i) => el(tag, { className: numeric(i) ? "number" : "" }, cell)));
  return el("div", { className: "scroll" },
    el("table", {}, headers && el("thead", {}, row("th", headers)), el("tbody", {}, rows.map((cells) => row("td", cells)))));
}

const swatch = (colour) => el("span", { className: "swatch", style: { background: colour } });
const legend = (entries) =>
  el("div", { className: "legend" }, entries.map(([text, colour]) => el("span", {}, swatch(colour), text)));

/** Each part is {text, share, colour}. */
function stackedBar(parts, large = false) {
  return el("div", { className: large ? "bar large" : "bar" }, parts.map(({ text, share, colour }) => {
    const part = el("span", { style: { width: `${100 * share}%`, background: colour } }, large && share >= 0.06 && percent(share));
    explain(part, () => `${text}: ${percent(share)}`);
    return part;
  }));
}

/** Each row is [label, parts, value]. */
function barRows(rows) {
  return el("div", { className: "rows" }, rows.flatMap(([label, parts, value]) =>
    [el("span", { title: label }, label), stackedBar(parts), el("span", { className: "number" }, value)]));
}

function chooser(label, options, chosen, onChange) {
  const select = el("select", { onchange: () => onChange(select.selectedIndex) }, options.map((text) => el("option", {}, text)));
  select.selectedIndex = chosen;
  return el("label", { className: "soft" }, `${label} `, select);
}

/** `textAt` takes a point within the element, and may give nothing. */
function explain(element, textAt) {
  element.addEventListener("pointermove", (event) => {
    const box = element.getBoundingClientRect();
    tip.textContent = textAt(event.clientX - box.left, event.clientY - box.top) ?? "";
    tip.hidden = tip.textContent === "";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}

/** Clears a canvas, and gives a context that counts in CSS pixels. */
function freshContext(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/** As much of the text as fits. */
function fitted(context, text, width) {
  const needed = context.measureText(text).width;
  return needed <= width ? text : shortened(text, Math.max(1, Math.floor((text.length * width) / needed) - 1));
}
