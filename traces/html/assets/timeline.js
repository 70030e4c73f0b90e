// A row for each unit. It draws single slices where the page has them and they can be told apart, and shares elsewhere.
"use strict";

const ROW = 20;
const GUTTER = 190;
const RULER = 24;
const LEVELS = 63;  // A bin's shares are letters from "0", which stands for none, to this many beyond.
const level = (letters, index) => letters.charCodeAt(index) - 48;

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

class Timeline {
  constructor(source) {
    this.source = source;
    this.tracks = source.tracks.map(unpack);
    this.rates = source.rates.map((rate) => ({ ...rate, most: greatest(rate.bytes) }));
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
    explain(canvas, (x, y) => this.describe(this.cycle(x), Math.floor(y / ROW), x < GUTTER));
  }

  describe(cycle, row, onName) {
    const { bin: width, from, labels, states } = this.source;
    const bin = Math.floor((cycle - from) / width);
    const track = this.tracks[row];
    if (!track) {
      const rate = this.rates[(row - this.tracks.length) >> 1];
      return rate && !onName ? `${rate.name}\n${metric(((rate.bytes[bin] ?? 0) * data.clock) / width, "B/s")}` : rate?.name;
    }
    if (onName) return track.name;
    if (cycle >= track.exact_to) {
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
        if (share > 0) context.fillRect(GUTTER + x, top + (ROW - 4) * (1 - stacked[x]), 1, (ROW - 4) * share);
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

  paintRate(context, rate, top) {
    const { bin, from } = this.source;
    const height = 2 * ROW - 4;
    context.fillStyle = PALETTE[5];
    for (let x = 0; x < this.width; ++x) {
      const [first, last] = [x, x + 1].map((at) => Math.max(0, Math.floor((this.cycle(GUTTER + at) - from) / bin)));
      const bins = rate.bytes.slice(first, Math.max(last, first + 1));
      const share = sum(bins) / Math.max(1, bins.length) / rate.most;
      context.fillRect(GUTTER + x, top + height * (1 - share), 1, height * share);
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
    this.canvas.style.height = `${ROW * (this.tracks.length + 2 * this.rates.length)}px`;
    this.width = Math.max(100, this.box.clientWidth - GUTTER);
    const context = freshContext(this.canvas, GUTTER + this.width, parseInt(this.canvas.style.height));
    const [text, soft, track] = ["text", "soft", "track"].map(themeColour);
    const lane = (name, top, rows) => {
      context.fillStyle = text;
      context.fillText(fitted(context, name, GUTTER - 10), 0, top + ROW / 2 - 2);
      context.fillStyle = track;
      context.fillRect(GUTTER, top, this.width, rows * ROW - 4);
    };
    this.tracks.forEach((one, row) => {
      lane(one.name, row * ROW, 1);
      this.paintTrack(context, one, row * ROW);
    });
    this.rates.forEach((rate, i) => {
      const top = (this.tracks.length + 2 * i) * ROW;
      lane(`${rate.name} traffic`, top, 2);
      context.fillStyle = soft;
      context.fillText(`up to ${metric((rate.most * data.clock) / this.source.bin, "B/s", 3)}`, 0, top + ROW + 4);
      this.paintRate(context, rate, top);
    });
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
    timeline.ruler, timeline.box, legend([...seen].map((state) => [state, stateColour(state)])));
  const exact = least(source.tracks.map((track) => track.exact_to));
  if (exact < source.to) {
    section.append(el("p", { className: "legend" },
      `Single slices are kept up to cycle ${whole(exact)}, and after that means over ${whole(source.bin)} cycles. --trace-window chooses another part; --perfetto keeps all.`));
  }
  if (source.left_out > 0) {
    section.append(el("p", { className: "legend" }, `${whole(source.left_out)} more units are not shown; --trace-scope chooses which.`));
  }
  onPaint(() => timeline.paint());
}
