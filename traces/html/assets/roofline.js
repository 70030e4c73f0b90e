// The run and its steps, under the roofs of arithmetic and of device memory.
"use strict";

function rooflineCard() {
  const { peak_flops: peak, peak_bandwidth: bandwidth } = data;
  const point = (name, cycles, flops, bytes) => ({ name, cycles, x: flops / bytes, y: (flops * data.clock) / cycles });
  const placed = data.steps.filter((step) => step.flops > 0 && step.bytes > 0 && step.cycles > 0);
  const steps = data.steps.length > 1 ? placed.map((step) => point(step.name, step.cycles, step.flops, step.bytes)) : [];
  const section = card("roofline", "Roofline", data.roofline && `${data.roofline}.`);
  if (!(data.flops > 0 && data.memory_bytes > 0 && bandwidth > 0)) {
    section.append(barRows(data.loads.map(({ name, load }) => [name, [{ text: "of its limit", share: load, colour: PALETTE[0] }], percent(load)])));
    section.append(el("p", { className: "legend" }, "With no products or no traffic there is no point to plot. These are the units' loads: how near each came to its own roof."));
    return;
  }
  const run = point("the whole run", data.cycles, data.flops, data.memory_bytes);
  const ridge = peak / bandwidth;
  const xs = [run, ...steps].map(({ x }) => x);
  const x = decades("FLOP per byte of device memory", Math.min(least(xs) / 1.5, ridge / 10), Math.max(greatest(xs) * 1.5, ridge * 3), (value) => digits(value));
  const y = decades("", Math.min(least([run, ...steps].map((one) => one.y)) / 1.5, x.min * bandwidth * 10, peak / 10), peak * 1.2, (value) => metric(value, "FLOP/s"));
  y.max = peak * 2;
  const roof = [Math.max(x.min, y.min / bandwidth), ridge, x.max].map((at) => ({ x: at, y: Math.min(peak, at * bandwidth) }));
  const longest = greatest(steps.map((step) => step.cycles));
  const describe = ({ raw }) => (raw.name === undefined ? `${metric(peak, "FLOP/s")}, ${metric(bandwidth, "B/s")}` : [
    shortened(raw.name),
    `${metric(raw.y, "FLOP/s")} at ${digits(raw.x)} FLOP/B`,
    `${duration(raw.cycles / data.clock)}, ${percent(raw.y / Math.min(peak, raw.x * bandwidth))} of its roof`,
  ]);
  chart(section, 330, "Roofline", () => ({
    type: "scatter",
    data: {
      datasets: [
        { label: "the whole run", data: [run], backgroundColor: PALETTE[1], borderColor: themeColour("card"), pointRadius: 8, pointHoverRadius: 9, pointStyle: "rectRot" },
        steps.length > 0 && {
          label: `${whole(steps.length)} steps, by time`,
          data: steps,
          backgroundColor: `${PALETTE[0]}88`,
          borderWidth: 0,
          pointRadius: steps.map((step) => 2.5 + 5.5 * Math.sqrt(step.cycles / longest)),
        },
        { label: `${metric(bandwidth, "B/s")} and ${metric(peak, "FLOP/s")}`, data: roof, showLine: true, pointRadius: 0, borderWidth: 2,
          borderColor: themeColour("soft"), backgroundColor: themeColour("soft") },
      ].filter(Boolean),
    },
    options: { scales: { x, y }, interaction: { mode: "nearest" }, plugins: { tooltip: { filter: (_, index) => index < 3, callbacks: { label: describe } } } },
  }));
  if (steps.some((step) => step.y > Math.min(peak, step.x * bandwidth))) {
    section.append(el("p", { className: "legend" }, "Steps overlap, so one that began its work during those before can lie above the roof."));
  }
  if (data.steps.length > 1 && placed.length < data.steps.length) {
    section.append(el("p", { className: "legend" }, `Not shown, for want of products or of traffic of their own: ${whole(data.steps.length - placed.length)} of ${whole(data.steps.length)} steps.`));
  }
}
