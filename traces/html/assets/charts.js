// Chart.js, in the page's colours.
"use strict";

/** `configure` gives a Chart.js config, and is asked again at every repaint. Returns a function that repaints. */
function chart(parent, height, label, configure) {
  const canvas = el("canvas", { role: "img", ariaLabel: label });
  parent.append(el("div", { className: "chart", style: { height: `${height}px` } }, canvas));
  const paint = () => {
    Object.assign(Chart.defaults, { color: themeColour("soft"), borderColor: themeColour("line"), animation: false, maintainAspectRatio: false });
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
    Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 10, boxHeight: 10 });
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, configure());
  };
  onPaint(paint);
  return paint;
}

const axis = (text, more = {}) => ({ title: { display: Boolean(text), text }, ...more });

/** From one power of ten to another, with a line at each between. */
function decades(text, low, high, format) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => ({ value: 10 ** (first + i) }));
  return axis(text, {
    type: "logarithmic",
    min: 10 ** first,
    max: 10 ** last,
    afterBuildTicks: (scale) => (scale.ticks = ticks.filter(({ value }) => value <= scale.max)),
    ticks: { callback: format, maxRotation: 0 },
  });
}

/** Logarithmic if the values span so much that the small ones would vanish. */
function axisFor(text, values) {
  const [low, high] = [least(values), greatest(values)];
  const format = (value) => digits(value, 6);
  return low > 0 && high > 50 * low ? decades(text, low, high, format) : axis(text, { type: "linear", grace: "4%", ticks: { callback: format } });
}

/** Horizontal bars. Each series is {label, data, backgroundColor}; several are stacked. */
function barChart(parent, label, names, series, format, tickFormat = format) {
  const several = series.length > 1;
  chart(parent, 34 * names.length + (several ? 72 : 40), label, () => ({
    type: "bar",
    data: { labels: names.map((name) => shortened(name, 28)), datasets: series.map((one) => ({ ...one, maxBarThickness: 20, borderRadius: 2 })) },
    options: {
      indexAxis: "y",
      scales: {
        x: { stacked: true, ticks: { callback: (value) => (value === 0 ? "0" : tickFormat(value)), maxTicksLimit: 6, maxRotation: 0 } },
        y: { stacked: true, grid: { display: false } },
      },
      plugins: { legend: { display: several }, tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${format(item.raw)}` } } },
    },
  }));
}
