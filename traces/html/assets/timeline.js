// A row for each unit. It draws single slices where the page has them and they can be told apart, and shares elsewhere.
"use strict";

const ROW = 20;
const GUTTER = 190;
const RULER = 24;
const TRAFFIC_COLOUR = "#5fb0c9";
const LEVELS = 63;  // A bin's shares are letters from "0", which stands for none, to this many beyond.
const level = (letters, index) => letters.charCodeAt(index) - 48;

/** One CSS pixel wide, on whole pixels of the screen, so that neighbours show no seams. */
function fillColumn(context, x, top, height) {
  const [left, right] = [x, x + 1].map((edge) => Math.round(edge * devicePixelRatio) / devicePixelRatio);
  context.fillRect(left, top, right - left, height);
}

/** The index of the first value above `bound`. */
function firstAbove(values, bound) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] > bound) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Slices come as triples: the gap before, the length, and the label's index. */
function unpack(track) {
  const count = track.slices.length / 3;
  const [starts, ends, labels] = [new Float64Array(count), new Float64Array(count), new Uint32Array(count)];
  for (let i = 0, at = 0; i < count; ++i) {
    starts[i] = at + track.slices[3 * i];
    ends[i] = at = starts[i] + track.slices[3 * i + 1];
    labels[i] = track.slices[3 * i + 2];
  }
  return { ...track, starts, ends, labels };
}

/** Each is {track} or {rate}, with its `top` and `height`. A GPU's many SMs come last, and a rate follows its unit. */
function layOutLanes({ tracks, rates }) {
  const isSm = ({ name }) => /\.sm\d+$/.test(name);
  const lanes = [...tracks.filter((track) => !isSm(track)), ...tracks.filter(isSm)].flatMap((track) => [
    { name: track.name, track: unpack(track), height: ROW },
    ...rates.filter(({ name }) => name === track.name).map(({ name, bytes }) => ({ name, rate: { bytes, most: greatest(bytes) }, height: 1.5 * ROW })),
  ]);
  lanes.forEach((lane, i) => (lane.top = i === 0 ? 0 : lanes[i - 1].top + lanes[i - 1].height));
  return lanes;
}

class Timeline {
  constructor(source) {
    this.source = source;
    this.lanes = layOutLanes(source);
    this.ruler = el("canvas");
    this.canvas = el("canvas", { className: "pans", role: "img", ariaLabel: "Timeline" });
    this.box = el("div", { style: { maxHeight: "620px", overflowY: "auto" } }, this.canvas);
    this.range = el("span", { id: "range", className: "soft" });
    [this.from, this.to] = [source.from, source.to];
    this.followPointer();
  }

  x(cycle) { return GUTTER + ((cycle - this.from) * this.width) / (this.to - this.from); }
  cycle(x) { return this.from + ((x - GUTTER) * (this.to - this.from)) / this.width; }

  show(from, length) {
    const all = this.source.to - this.source.from;
    length = Math.min(all, Math.max(length, 8));
    this.from = Math.max(this.source.from, Math.min(from, this.source.to - length));
    this.to = this.from + length;
    this.paint();
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    const length = Math.max(8, (this.to - this.from) * factor);
    this.show(about - ((about - this.from) * length) / (this.to - this.from), length);
  }

  followPointer() {
    const { canvas } = this;
    canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < GUTTER) return;  // Over the names, the wheel scrolls.
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY * (event.deltaMode === 0 ? 0.002 : 0.06)), this.cycle(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) this.show(this.cycle(GUTTER - event.movementX), this.to - this.from);
    });
    explain(canvas, (x, y) => {
      const lane = this.lanes.find(({ top, height }) => y < top + height);
      return x < GUTTER ? lane?.name : lane && this.describe(this.cycle(x), lane);
    });
  }

  describe(cycle, { name, track, rate }) {
    const { bin: width, from, labels, states } = this.source;
    const bin = Math.floor((cycle - from) / width);
    if (rate) return `${name}\n${metric(((rate.bytes[bin] ?? 0) * data.clock) / width, "B/s")}`;
    if (cycle >= track.exact_to) {
      if (bin >= track.busy.length) return `${name}\nidle`;
      const stalled = level(track.stalled, bin) / LEVELS;
      return `${track.name}, over ${whole(width)} cycles\nabout ${Math.round((100 * level(track.busy, bin)) / LEVELS)}% busy` +
        (stalled > 0 ? `, ${Math.round(100 * stalled)}% stalled, mostly ${states[level(track.cause, bin)]}` : "");
    }
    const i = firstAbove(track.ends, cycle);
    if (!(track.starts[i] <= cycle)) return `${track.name}\nidle`;
    const length = track.ends[i] - track.starts[i];
    return `${track.name}\n${labels[track.labels[i]].text}\ncycles ${whole(track.starts[i])} to ${whole(track.ends[i])}, ${duration(length / data.clock)}`;
  }

  /** For each state, how much of each pixel it covers. */
  coverage(track, first, last) {
    const { bin, from, labels, states } = this.source;
    const covered = states.map(() => null);
    const cover = (state, start, end, share) => {
      const pixels = (covered[state] ??= new Float32Array(this.width));
      const [left, right] = [Math.max(0, this.x(start) - GUTTER), Math.min(this.width, this.x(end) - GUTTER)];
      for (let x = Math.floor(left); x < right; ++x) pixels[x] += share * (Math.min(right, x + 1) - Math.max(left, x));
    };
    for (let i = first; i < last; ++i) cover(labels[track.labels[i]].state, track.starts[i], track.ends[i], 1);
    const rough = Math.max(this.from, track.exact_to);
    for (let i = Math.floor((rough - from) / bin); i < track.busy.length && from + i * bin < this.to; ++i) {
      const span = [Math.max(rough, from + i * bin), from + (i + 1) * bin];
      cover(1, ...span, level(track.busy, i) / LEVELS);
      cover(level(track.cause, i), ...span, level(track.stalled, i) / LEVELS);
    }
    return covered;
  }

  paintTrack(context, track, top) {
    const first = firstAbove(track.ends, this.from);
    const last = firstAbove(track.starts, this.to);
    const apart = last - first < this.width / 4;
    const stacked = new Float32Array(this.width);
    this.coverage(track, first, apart ? first : last).forEach((pixels, state) => {
      context.fillStyle = stateColour(this.source.states[state]);
      pixels?.forEach((share, x) => {
        stacked[x] += share;
        if (share > 0) fillColumn(context, GUTTER + x, top + (ROW - 4) * (1 - stacked[x]), (ROW - 4) * share);
      });
    });
    for (let i = first; apart && i < last; ++i) {
      const { text, state } = this.source.labels[track.labels[i]];
      const left = Math.max(GUTTER, this.x(track.starts[i]));
      const width = Math.min(GUTTER + this.width, this.x(track.ends[i])) - left;
      context.fillStyle = stateColour(this.source.states[state]);
      context.fillRect(left, top, Math.max(width - (width > 6 ? 0.75 : 0), 0.3), ROW - 4);
      if (width > 48) {
        context.fillStyle = state === 1 ? "#fff" : "#14171c";
        context.fillText(fitted(context, text, width - 10), left + 5, top + ROW / 2 - 1.5);
      }
    }
  }

  paintRate(context, rate, top, height) {
    const { bin, from } = this.source;
    context.fillStyle = TRAFFIC_COLOUR;
    for (let x = 0; x < this.width; ++x) {
      const [first, last] = [x, x + 1].map((at) => Math.max(0, Math.floor((this.cycle(GUTTER + at) - from) / bin)));
      const bins = rate.bytes.slice(first, Math.max(last, first + 1));
      const share = sum(bins) / Math.max(1, bins.length) / rate.most;
      fillColumn(context, GUTTER + x, top + height * (1 - share), height * share);
    }
  }

  paintRuler() {
    const context = freshContext(this.ruler, GUTTER + this.width, RULER);
    const [start, end] = [this.from / data.clock, this.to / data.clock];
    const rough = ((end - start) * 90) / this.width;
    const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((one) => one >= rough);
    context.fillStyle = themeColour("soft");
    for (let i = Math.ceil(start / step); i * step < end; ++i) {
      const x = this.x(i * step * data.clock);
      context.fillRect(x, 6, 1, RULER - 8);
      if (x < GUTTER + this.width - 50) context.fillText(i === 0 ? "0" : metric(i * step, "s", 10), x + 5, RULER / 2);
    }
  }

  paint() {
    const height = sum(this.lanes.map((lane) => lane.height));
    this.canvas.style.height = `${height}px`;  // First, since it decides whether there is a scroll bar.
    this.width = Math.max(100, this.box.clientWidth - GUTTER);
    const context = freshContext(this.canvas, GUTTER + this.width, height);
    const [text, soft, paper] = ["text", "soft", "track"].map(themeColour);
    for (const lane of this.lanes) {
      const label = lane.track ? lane.name : `    0 to ${metric((lane.rate.most * data.clock) / this.source.bin, "B/s", 2)}`;
      context.fillStyle = lane.track ? text : soft;
      context.fillText(fitted(context, label, GUTTER - 10), 0, lane.top + lane.height / 2 - 2);
      context.fillStyle = paper;
      context.fillRect(GUTTER, lane.top, this.width, lane.height - 4);
      if (lane.track) this.paintTrack(context, lane.track, lane.top);
      else this.paintRate(context, lane.rate, lane.top, lane.height - 4);
    }
    this.paintRuler();
    this.range.textContent = `cycles ${whole(this.from)} to ${whole(this.to)}`;
  }
}

function timelineCard(source) {
  const section = card("timeline", "Timeline", "Scroll to zoom, and drag to move. Where slices are too close to tell apart, heights are shares of the time.", true);
  const timeline = new Timeline(source);
  const button = (text, onclick) => el("button", { onclick }, text);
  const seen = new Set(source.labels.map(({ state }) => source.states[state]));
  section.append(
    el("div", { className: "controls" }, button("Zoom in", () => timeline.zoom(0.5)), button("Zoom out", () => timeline.zoom(2)),
      button("All", () => timeline.show(0, Infinity)), timeline.range),
    timeline.ruler, timeline.box,
    legend([...[...seen].map((state) => [state, stateColour(state)]), ...(source.rates.length > 0 ? [["bytes a second", TRAFFIC_COLOUR]] : [])]));
  const exact = least(source.tracks.map((track) => track.exact_to));
  if (exact < source.to) {
    section.append(el("p", { className: "legend" },
      `Crowded rows keep single slices up to about cycle ${whole(exact)}, and after that means over ${whole(source.bin)} cycles. --trace-window chooses another part; --perfetto keeps all.`));
  }
  if (data.sampled) {
    section.append(el("p", { className: "legend" }, "Units show as idle where a kernel was extrapolated; --no-sampling simulates all."));
  }
  if (source.left_out > 0) {
    section.append(el("p", { className: "legend" }, `${whole(source.left_out)} more units are not shown; --trace-scope chooses which.`));
  }
  onPaint(() => timeline.paint());
}
