// Steps one MXU's PEs through the cycles that were recorded.
"use strict";

const REGISTERS = ["weight", "activation", "partial sum", "shadow"];

function wavefrontCard(wave) {
  const [rows, cols] = [wave.rows.length, wave.cols.length];
  const sampled = rows < wave.array_rows || cols < wave.array_cols;
  const section = card("wavefront", "Wavefront",
    `${wave.unit}, clock by clock${sampled ? `: ${rows}×${cols} PEs, spread over its ${wave.array_rows}×${wave.array_cols}` : ""}. A register that holds nothing reads 0.`, true);
  const canvas = el("canvas", { role: "img", ariaLabel: "The array's PEs", style: { margin: "0 auto" } });
  const slider = el("input", { type: "range", min: 0, max: wave.frames.length - 1, value: 0, oninput: () => go(Number(slider.value)) });
  const clock = el("span", { id: "cycle", className: "code" });
  const play = el("button", { onclick: toggle }, "Play");
  const [left, top] = [34, 22];
  let [frame, cell, timer] = [-1, 0, 0];
  let values = [];

  /** A frame lists its changes, as "register=value". */
  function seek(target) {
    if (target < frame || frame < 0) [frame, values] = [-1, new Array(rows * cols * REGISTERS.length).fill("0")];
    while (frame < Math.min(target, wave.frames.length - 1)) {
      for (const change of wave.frames[++frame].split(" ").filter(Boolean)) {
        const [register, value] = change.split("=");
        values[register] = value;
      }
    }
  }

  function go(target) {
    seek(target);
    slider.value = frame;
    clock.textContent = `cycle ${whole(wave.first + frame)}`;
    paint();
  }

  function toggle() {
    clearInterval(timer);
    timer = timer ? 0 : setInterval(() => (frame + 1 < wave.frames.length ? go(frame + 1) : toggle()), wave.frames.length > 60 ? 50 : 450);
    play.textContent = timer ? "Pause" : "Play";
    if (timer && frame + 1 === wave.frames.length) go(0);
  }

  const registersOf = (row, col) => values.slice((row * cols + col) * REGISTERS.length).slice(0, REGISTERS.length);

  function paintPe(context, row, col, colours) {
    const held = registersOf(row, col).map((value) => Number(value) !== 0);
    const [x, y] = [left + col * cell, top + row * cell];
    const working = held[1] || held[2];
    context.fillStyle = working ? PALETTE[0] : held[0] ? colours.cold : colours.track;
    context.fillRect(x + 1, y + 1, cell - 2, cell - 2);
    context.fillStyle = PALETTE[1];
    if (held[3]) context.fillRect(x + 1, y + cell - 4, cell - 2, 3);
    context.fillStyle = working ? "#fff" : colours.text;
    registersOf(row, col).slice(0, 3).forEach((value, i) => {
      const text = `${"wa∑"[i]} ${Number.isFinite(Number(value)) ? digits(Number(value)) : value}`;
      if (held[i] && cell >= 60) context.fillText(text, x + cell / 2, y + cell / 2 + 16 * (i - 1), cell - 6);
    });
  }

  function paint() {
    cell = Math.floor(Math.max(12, Math.min(92, (section.clientWidth - 80) / cols, 540 / rows)));
    const context = freshContext(canvas, left + cols * cell, top + rows * cell);
    const colours = Object.fromEntries(["cold", "track", "text"].map((name) => [name, themeColour(name)]));
    context.textAlign = "center";
    context.fillStyle = themeColour("soft");
    wave.cols.forEach((number, col) => context.fillText(number, left + (col + 0.5) * cell, top / 2));
    wave.rows.forEach((number, row) => context.fillText(number, left / 2, top + (row + 0.5) * cell));
    wave.rows.forEach((_, row) => wave.cols.forEach((__, col) => paintPe(context, row, col, colours)));
  }

  explain(canvas, (x, y) => {
    const [row, col] = [Math.floor((y - top) / cell), Math.floor((x - left) / cell)];
    if (row < 0 || col < 0 || row >= rows || col >= cols) return null;
    return [`PE ${wave.rows[row]}, ${wave.cols[col]}`, ...registersOf(row, col).map((value, i) => `${REGISTERS[i]}: ${value}`)].join("\n");
  });
  section.append(
    el("div", { className: "controls" }, play, el("button", { onclick: () => go(Math.max(0, frame - 1)) }, "Back"),
      el("button", { onclick: () => go(frame + 1) }, "Step"), slider, clock),
    canvas,
    legend([["has an activation (a) or a partial sum (∑)", PALETTE[0]], ["has only a weight (w)", "var(--cold)"], ["has a value in its shadow register", PALETTE[1]]]));
  // It opens on the first frame in which the front is well inside the array.
  const working = () => values.filter((value, i) => i % REGISTERS.length === 1 && Number(value) !== 0).length;
  const counts = wave.frames.map((_, i) => (seek(i), working()));
  const enough = 0.6 * greatest(counts);
  seek(counts.findIndex((count) => count >= enough));
  onPaint(() => go(frame));
}
