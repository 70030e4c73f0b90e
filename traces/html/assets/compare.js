// One workload on several platforms.
"use strict";

const ran = data.platforms.filter(({ error }) => !error);
const secondsOf = (platform) => platform.time_us / 1e6;

/** `best` picks the value to stress. A measure that no platform has is left out. */
const MEASURES = [
  { name: "Time", of: secondsOf, format: duration, best: least, plotted: true },
  { name: "Time, against the fastest", of: (one) => one.time_us / least(ran.map((other) => other.time_us)), format: (ratio) => `${ratio.toFixed(2)}×`, best: least },
  { name: "Rate", of: (one) => one.flops / secondsOf(one), format: (rate) => metric(rate, "FLOP/s"), best: greatest },
  { name: "Tokens a second", of: (one) => one.tokens_per_second, format: (rate) => digits(rate), best: greatest, plotted: true },
  { name: "Utilisation", of: (one) => one.utilization, format: percent, best: greatest, plotted: true },
  { name: "Traffic to device memory", of: (one) => one.memory_bytes, format: size, ticks: (bytes) => metric(bytes, "B"), best: least, plotted: true },
  { name: "Energy", of: (one) => one.energy_j, format: (joules) => metric(joules, "J"), best: least, plotted: true },
  { name: "Mean power", of: (one) => one.energy_j / secondsOf(one), format: (watts) => metric(watts, "W"), best: least },
  { name: "TFLOP/s per watt", of: (one) => one.energy_j && one.flops / one.energy_j / 1e12, format: (value) => digits(value, 3), best: greatest },
  { name: "Area, assumed", of: (one) => one.area_mm2, format: squareMillimetres, best: least },
].filter(({ of }) => ran.some((one) => of(one) > 0));

function figuresCard() {
  const row = ({ name, of, format, best }) => {
    const winner = best(ran.map(of).filter((value) => value > 0));
    return [name, ...ran.map(of).map((value) => (value > 0 ? el("span", { className: value === winner && ran.length > 1 ? "best" : "" }, format(value)) : "–"))];
  };
  card("figures", "Side by side", "The best of each row is stressed.", true).append(
    table(["", ...ran.map(({ name }) => name)], [...MEASURES.map(row), ["Bound by", ...ran.map(({ bound }) => bound)]]));
}

function verdictsCard() {
  const judged = ran.filter(({ verdict }) => verdict.length > 0);
  const largest = judged.flatMap(({ verdict }) => verdict).filter(({ share }) => share >= 0.03).sort((a, b) => b.share - a.share);
  const texts = [...new Set(largest.map(({ text }) => text))].slice(0, PALETTE.length - 1);
  const colour = (text) => (texts.includes(text) ? PALETTE[texts.indexOf(text)] : PALETTE.at(-1));
  if (judged.length === 0) return;
  card("verdicts", "What bounds each", "Shares of each platform's own time.", true).append(
    ...judged.map(({ name, verdict }) => el("div", { style: { marginBottom: "10px" } }, el("h3", {}, name),
      stackedBar(verdict.map(({ text, share }) => ({ text, share, colour: colour(text) })), true))),
    legend([...texts.map((text) => [text, colour(text)]), ["the rest", PALETTE.at(-1)]]));
}

page(`${data.workload} on ${data.platforms.length} platforms`, data.summary, () => {
  const failed = data.platforms.filter(({ error }) => error);
  if (ran.length > 0) {
    figuresCard();
    verdictsCard();
  }
  for (const { name, of, format, ticks } of MEASURES.filter(({ plotted }) => plotted)) {
    barChart(card("", name, ""), name, ran.map((one) => one.name), [{ label: name, data: ran.map(of), backgroundColor: PALETTE[0] }], format, ticks);
  }
  if (failed.length > 0) {
    card("failures", "Platforms that did not run it", "", true).append(
      table(null, failed.map(({ name, error }) => [name, el("span", { className: "bad" }, error)]), () => false));
  }
  const notes = ran.flatMap(({ name, notes: own }) => own.map((note) => [name, el("span", { className: "soft" }, note)]));
  if (notes.length > 0) card("notes", "Notes", "", true).append(table(null, notes, () => false));
});
