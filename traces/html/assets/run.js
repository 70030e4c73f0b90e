// The page of one run.
"use strict";

const seconds = data.cycles / data.clock;

function figures() {
  const { energy, area } = data;
  tiles([
    [data.finished ? "Time" : "Stopped after", duration(seconds), `${whole(data.cycles)} cycles`],
    data.flops > 0 && ["Utilisation", percent(data.utilization), `of ${metric(data.peak_flops, "FLOP/s")}`],
    data.memory_bytes > 0 && ["Device memory", metric(data.memory_bytes / seconds, "B/s"), `${size(data.memory_bytes)} moved`],
    energy && seconds > 0 && ["Energy", metric(energy.joules, "J"), `${metric(energy.joules / seconds, "W")} on average`],
    area && ["Area", squareMillimetres(area.total), "a first-order estimate"],
    ["Check", data.check, data.values ? "run with values" : "timing only"],
  ]);
  if (data.figures.length > 0) main.append(el("section", { id: "model", className: "wide facts" }, data.figures.map((text) => el("span", {}, text))));
}

function verdictCard({ headline, shares, chain, idle }) {
  const section = card("verdict", "Verdict", "", true);
  const parts = shares.map(({ text, cycles }, i) => ({ text, cycles, share: cycles / data.cycles, colour: PALETTE[Math.min(i, PALETTE.length - 1)] }));
  const shown = (rows) => rows.filter(({ cycles }, i) => i < 8 && cycles >= data.cycles / 2000);
  const cells = (cycles) => [duration(cycles / data.clock), percent(cycles / data.cycles)];
  section.append(el("p", { className: "lead" }, headline), stackedBar(parts, true),
    el("div", { className: "columns" },
      table(["By unit and cause", "Time", "Share"], shown(parts).map(({ text, cycles, colour }) => [[swatch(colour), text], ...cells(cycles)])),
      chain.length > 0 && table(["The chain of commands", "Time", "Share"],
        shown(chain).map(({ name, cycles }) => [el("span", { className: "code" }, shortened(name, 120)), ...cells(cycles)]))));
  if (idle.length > 0) section.append(el("p", { className: "legend" }, `Far from their limits, and hardly on the chain: ${idle.join(", ")}.`));
}

function unitsCard() {
  const section = card("units", "Where each unit's cycles went", "The figure is its busy share. A name with * stands for the mean of several units.");
  const states = new Set();
  const works = ({ cycles }) => cycles.idle < sum(Object.values(cycles));
  const unused = data.units.filter((unit) => !works(unit)).map(({ name }) => name);
  const rows = data.units.filter(works).map(({ name, cycles }) => {
    const total = sum(Object.values(cycles));
    const parts = Object.entries(cycles).filter(([state, count]) => state !== "idle" && count > 0);
    parts.forEach(([state]) => states.add(state));
    return [name, parts.map(([state, count]) => ({ text: state, share: count / total, colour: stateColour(state) })), percent(cycles.busy / total)];
  });
  section.append(el("div", { className: "scroll" }, barRows(rows)), legend([...[...states].map((state) => [state, stateColour(state)]), ["idle", "var(--track)"]]));
  if (unused.length > 0) {
    const list = unused.join(", ");
    section.append(el("p", { className: "legend", title: list }, `Never at work: ${shortened(list, 150)}`));
  }
}

function trafficCard() {
  const levels = data.memory.filter(({ read, written }) => read + written > 0);
  if (levels.length === 0) return;
  const holder = el("div");
  card("traffic", "Traffic", "At each level of memory, over all chips.", true).append(el("div", { className: "columns" }, holder,
    table(["Level", "Read", "Written", "Mean rate"],
      levels.map(({ level, read, written }) => [level, size(read), size(written), metric((read + written) / seconds, "B/s")]))));
  barChart(holder, "Traffic", levels.map(({ level }) => level),
    ["read", "written"].map((label, i) => ({ label, data: levels.map((one) => one[label]), backgroundColor: PALETTE[i] })), size, (bytes) => metric(bytes, "B"));
}

/** Each part is [name, amount]. */
function breakdown(title, parts, total, format, colour) {
  const most = greatest(parts.map(([, amount]) => amount));
  const row = ([name, amount]) => [name, [{ text: "of the largest", share: amount / most, colour }], `${format(amount)}, ${percent(amount / total)}`];
  return el("div", {}, el("h3", {}, title), barRows(parts.filter(([, amount]) => amount > 0).sort((a, b) => b[1] - a[1]).map(row)));
}

function costsCard({ energy, area }) {
  const joules = (amount) => metric(amount, "J", 3);
  card("energy", area ? "Energy and area" : "Energy", energy.about, true).append(el("div", { className: "columns" },
    breakdown("Energy by kind", energy.by_kind, energy.joules, joules, PALETTE[2]),
    breakdown("Energy by unit", energy.by_unit, energy.joules, joules, PALETTE[2]),
    area && breakdown("Area, from assumed figures", area.parts, area.total, squareMillimetres, PALETTE[3])));
}

/** Shows the first rows of those that hold what the user types. */
function searchable(section, headers, rows, numeric) {
  const MOST = 200;
  const holder = el("div");
  const count = el("span", { className: "soft" });
  const search = el("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: show });
  function show() {
    const found = rows.filter(({ text }) => text.toLowerCase().includes(search.value.toLowerCase()));
    holder.replaceChildren(table(headers, found.slice(0, MOST).map(({ cells }) => cells()), numeric));
    count.textContent = found.length > MOST ? `the first ${MOST} of ${whole(found.length)}` : `${whole(found.length)} of ${whole(rows.length)}`;
  }
  section.append(el("div", { className: "controls" }, search, count), holder);
  show();
}

function stepsCard() {
  const about = `The longest first.${data.steps_left_out > 0 ? ` The ${whole(data.steps_left_out)} shortest are only in the JSON report.` : ""}`;
  const cells = ({ name, cycles, flops, bytes }) => [
    shortened(name, 200), duration(cycles / data.clock), percent(cycles / data.cycles),
    flops > 0 && cycles > 0 ? metric((flops * data.clock) / cycles, "FLOP/s") : "", bytes === null ? "" : size(bytes)];
  searchable(card("steps", "Steps", about, true), ["Step", "Time", "Share", "Rate", "Device memory"],
    data.steps.map((step) => ({ text: step.name, cells: () => cells(step) })));
}

function settingsCard() {
  const counts = [...groupBy(data.settings.filter(({ mark }) => mark), ({ mark }) => mark)].map(([mark, all]) => `${all.length} ${mark}`);
  const cells = ({ key, value, mark, note }) =>
    [el("span", { className: "code" }, key), String(value), mark && el("span", { className: `mark ${mark}` }, mark), el("span", { className: "soft" }, note)];
  searchable(card("settings", "Settings", `The resolved description, with where each value comes from: ${counts.join(", ")}.`, true),
    ["Key", "Value", "Mark", "Note"], data.settings.map((one) => ({ text: `${one.key} ${one.mark}`, cells: () => cells(one) })), () => false);
}

page(`${data.workload} on ${data.platform}${data.slice ? `, a slice of ${data.slice.name}` : ""}`, data.summary, () => {
  if (data.failures.length > 0) {
    card("failures", "The program failed", "", true).append(el("div", { className: "code bad" }, data.failures.map((line) => el("p", {}, line))));
  }
  figures();
  if (data.cycles > 0) {
    if (data.verdict.shares.length > 0) verdictCard(data.verdict);
    rooflineCard();
    unitsCard();
    if (data.timeline.to > data.timeline.from) timelineCard(data.timeline);
    if (data.wavefront) wavefrontCard(data.wavefront);
    if (data.slice?.links.length > 0) linksCard(data.slice);
    trafficCard();
    if (data.energy) costsCard(data);
    if (data.steps.length > 1) stepsCard();
  }
  if (data.notes.length > 0) {
    card("notes", "Notes", "", true).append(el("div", { className: "scroll soft" }, data.notes.map((note) => el("p", {}, note))));
  }
  settingsCard();
});
