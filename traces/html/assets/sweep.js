// A sweep's results, and those of its points that no other beats.
"use strict";

const MOST_ROWS = 500;
const MOST_LINES = 60;
const { headers } = data;
const errorColumn = headers.indexOf("error");
const good = data.rows.filter((row) => !row[errorColumn]);
const failed = data.rows.filter((row) => row[errorColumn]);
const columns = headers.map((_, column) => column);
const varied = columns.slice(0, data.varied);
const isNumber = (cell) => cell !== undefined && cell.trim() !== "" && Number.isFinite(Number(cell));
const numeric = columns.filter((column) => good.some((row) => isNumber(row[column])) && good.every((row) => !row[column] || isNumber(row[column])));
const results = numeric.filter((column) => column >= data.varied);
const valuesOf = (column) => [...new Set(data.rows.map((row) => row[column]))];
const settingsOf = (row, keys = varied) => keys.map((column) => `${headers[column]}=${row[column]}`).join(", ");
const moreIsBetter = (column) => /utili[sz]ation|per_w|flops|^mfu$|^tokens_per_/.test(headers[column]);
const cost = (row, column) => (moreIsBetter(column) ? -1 : 1) * Number(row[column]);
const timeColumn = results.find((column) => headers[column] === "time_us") ?? results[0];
const cellText = (row, column) => (column >= data.varied && isNumber(row[column]) && !Number.isInteger(Number(row[column])) ? digits(Number(row[column]), 5) : row[column] ?? "");

function rowsTable(rows, shown) {
  return [
    table(shown.map((column) => headers[column]), rows.slice(0, MOST_ROWS).map((row) => shown.map((column) => cellText(row, column))), (i) => results.includes(shown[i])),
    rows.length > MOST_ROWS && el("p", { className: "legend" }, `The first ${MOST_ROWS} of ${whole(rows.length)}; the CSV has all.`),
  ].filter(Boolean);
}

/** Choosers for `choice.x` and the like. Each entry is [label, key, columns]. */
function choosers(choice, entries, onChange) {
  return el("div", { className: "controls" }, entries.map(([label, key, options]) =>
    chooser(label, options.map((column) => headers[column]), options.indexOf(choice[key]), (index) => {
      choice[key] = options[index];
      onChange();
    })));
}

const pointTip = (x, y) => ({
  filter: (_, index) => index < 4,
  callbacks: { title: () => "", label: ({ raw: { row } }) => [settingsOf(row), [x, y].filter((column) => column >= data.varied).map((column) => `${headers[column]} ${cellText(row, column)}`).join(", ")] },
});

/** A line for each setting of the other keys, coloured by the first of those. */
function resultsCard() {
  const section = card("results", "Results", "Each line holds the other keys still.", true);
  const choice = { x: varied.reduce((best, column) => (valuesOf(column).length > valuesOf(best).length ? column : best)), y: timeColumn };
  section.append(choosers(choice, [["Plot", "y", results], ["against", "x", varied]], () => repaint()));
  const repaint = chart(section, 380, "Results", () => {
    const { x, y } = choice;
    const rows = good.filter((row) => isNumber(row[y]));
    const others = varied.filter((column) => column !== x);
    const lines = groupBy(rows, (row) => settingsOf(row, others));
    const tinted = lines.size > PALETTE.length ? others.slice(0, 1) : others;
    const tints = [...groupBy(rows, (row) => settingsOf(row, tinted)).keys()];
    const series = lines.size > MOST_LINES ? groupBy(rows, (row) => settingsOf(row, tinted)) : lines;
    const places = new Map(valuesOf(x).map((value, i) => [value, numeric.includes(x) ? Number(value) : i]));
    const datasets = [...series.values()].map((members) => {
      const label = settingsOf(members[0], tinted);
      const colour = seriesColour(tints.indexOf(label));
      const points = members.map((row) => ({ x: places.get(row[x]), y: Number(row[y]), row })).sort((a, b) => a.x - b.x);
      return { label, data: points, showLine: series === lines, borderColor: colour, backgroundColor: colour, borderWidth: 1.5, pointRadius: rows.length > 400 ? 1.5 : 3 };
    });
    const names = [...places.keys()];
    const named = axis(headers[x], { type: "linear", offset: true, min: 0, max: names.length - 1, ticks: { precision: 0, callback: (i) => names[i] } });
    const firstOfItsColour = (item) => datasets.findIndex(({ label }) => label === item.text) === item.datasetIndex;
    return {
      type: "scatter",
      data: { datasets },
      options: {
        scales: { x: numeric.includes(x) ? axisFor(headers[x], [...places.values()].filter(Number.isFinite)) : named, y: axisFor(headers[y], rows.map((row) => Number(row[y]))) },
        plugins: { legend: { display: tints.length > 1 && tints.length <= PALETTE.length, onClick: null, labels: { filter: firstOfItsColour } }, tooltip: pointTip(x, y) },
      },
    };
  });
}

/** The rows that no other matches in both columns and beats in one, from the best in x. */
function paretoFront(rows, x, y) {
  const front = [];
  for (const row of [...rows].sort((a, b) => cost(a, x) - cost(b, x) || cost(a, y) - cost(b, y))) {
    const last = front.at(-1);
    if (!last || cost(row, y) < cost(last, y) || (cost(row, y) === cost(last, y) && cost(row, x) === cost(last, x))) front.push(row);
  }
  return front;
}

function paretoCard() {
  const section = card("pareto", "Pareto front", "The points that no other beats in one measure without losing in the other. More is better for utilisation and rates, and less for all else.", true);
  const differs = (column) => numeric.includes(column) && new Set(good.map((row) => row[column])).size > 1;
  const costs = ["area_mm2", "energy_j"].map((name) => headers.indexOf(name));
  const choice = { x: [...costs, ...varied].find(differs) ?? numeric.find((column) => column !== timeColumn) ?? timeColumn, y: timeColumn };
  const holder = el("div", { id: "front", style: { marginTop: "12px" } });
  section.append(choosers(choice, [["Trade", "y", numeric], ["against", "x", numeric]], () => repaint()));
  const repaint = chart(section, 380, "Pareto front", () => {
    const { x, y } = choice;
    const rows = good.filter((row) => isNumber(row[x]) && isNumber(row[y]));
    const front = paretoFront(rows, x, y);
    const onFront = new Set(front);
    const points = (some) => some.map((row) => ({ x: Number(row[x]), y: Number(row[y]), row }));
    holder.replaceChildren(...rowsTable(front, [...new Set([...varied, x, y])]));
    return {
      type: "scatter",
      data: {
        datasets: [
          { label: `the front: ${whole(front.length)}`, data: points(front), showLine: true, stepped: true, borderWidth: 1.5, pointRadius: 4.5, borderColor: PALETTE[1], backgroundColor: PALETTE[1] },
          { label: `beaten: ${whole(rows.length - front.length)}`, data: points(rows.filter((row) => !onFront.has(row))), borderWidth: 0, pointRadius: 3, backgroundColor: `${PALETTE[0]}99` },
        ],
      },
      options: {
        scales: { x: axisFor(headers[x], points(rows).map((point) => point.x)), y: axisFor(headers[y], points(rows).map((point) => point.y)) },
        plugins: { tooltip: pointTip(x, y) },
      },
    };
  });
  section.append(holder);
}

function bestTile(label, header, format) {
  const column = headers.indexOf(header);
  const rows = good.filter((row) => isNumber(row[column]));
  const best = rows.reduce((one, other) => (cost(other, column) < cost(one, column) ? other : one), rows[0]);
  return best && [label, format(Number(best[column])), settingsOf(best)];
}

page(`A sweep of ${data.workload}${data.platform ? ` on ${data.platform}` : ""}`, varied.map((column) => `${headers[column]}: ${valuesOf(column).length} values`).join("; "), () => {
  tiles([
    ["Points", whole(data.rows.length), `${whole(failed.length)} failed`],
    bestTile("Fastest", "time_us", (time) => duration(time / 1e6)),
    bestTile("Most tokens a second", "tokens_per_second", (rate) => digits(rate)),
    bestTile("Least energy", "energy_j", (joules) => metric(joules, "J")),
    bestTile("Least area", "area_mm2", squareMillimetres),
  ]);
  if (results.length > 0 && varied.length > 0) {
    resultsCard();
    paretoCard();
    card("points", "All points", "", true).append(...rowsTable(good, columns.filter((column) => column !== errorColumn)));
  }
  if (failed.length > 0) card("failures", "Failed points", "", true).append(...rowsTable(failed, [...varied, errorColumn]));
});
