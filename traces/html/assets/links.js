// How busy each direction of each link was.
"use strict";

const HEAT = [[53, 116, 217], [34, 161, 120], [230, 180, 80], [217, 60, 55]];

/** On the page: right, left, down, up, and the two diagonals for z. Ports come in that order. */
const PORT_DIRECTIONS = [[1, 0], [-1, 0], [0, 1], [0, -1], [0.62, 0.62], [-0.62, -0.62]];

function heat(share) {
  const at = Math.min(share, 0.9999) * (HEAT.length - 1);
  const [low, high] = [HEAT[Math.floor(at)], HEAT[Math.floor(at) + 1]];
  return `rgb(${low.map((value, i) => Math.round(value + (high[i] - value) * (at % 1)))})`;
}

/** Each chip has an arm for each link that it sends on. The planes of z lie side by side. */
function layOutTorus(slice, links, width) {
  const [sx, sy, sz] = slice.shape;
  const cellFor = (across) => Math.min(84, width / (across * (sx + 0.6)), 640 / (Math.ceil(sz / across) * (sy + 0.6)));
  const across = Array.from({ length: sz }, (_, i) => sz - i).reduce((best, one) => (cellFor(one) > cellFor(best) ? one : best));
  const cell = Math.max(cellFor(across), Math.min(10, width / (across * (sx + 0.6))));
  const corner = (z) => [(z % across) * (sx + 0.6) * cell, 20 + Math.floor(z / across) * ((sy + 0.3) * cell + 20)];
  const centre = ([x, y, z]) => corner(z).map((edge, i) => edge + ([x, y][i] + 0.5) * cell);
  const marks = links.map((link) => {
    const from = centre(link.from.at);
    return { link, from, to: from.map((at, i) => at + 0.48 * cell * PORT_DIRECTIONS[link.port][i]), thickness: Math.max(2, cell / 7) };
  });
  return {
    marks,
    nodes: slice.nodes.map((node) => ({ at: centre(node.at), radius: cell / 6, text: cell >= 56 ? node.name.replace(/\D/g, "") : "" })),
    titles: sz > 1 ? Array.from({ length: sz }, (_, z) => ({ text: `z = ${z}`, at: [corner(z)[0], corner(z)[1] - 9] })) : [],
    height: corner(sz - 1)[1] + sy * cell + 4,
  };
}

/** A square for each link, grouped by what it joins. */
function layOutGroups(links, width) {
  const stem = (node) => node.name.replace(/\d+/g, "");
  const cell = Math.max(8, Math.min(40, Math.floor(Math.sqrt((width * 360) / links.length))));
  const across = Math.floor(width / cell);
  const layout = { marks: [], nodes: [], titles: [], height: 0 };
  for (const [text, members] of groupBy(links, (link) => `${stem(link.from)} to ${stem(link.to)}, by ${link.medium}`)) {
    layout.titles.push({ text, at: [0, layout.height + 10] });
    members.forEach((link, i) => {
      const [x, y] = [(i % across) * cell, layout.height + 22 + (Math.floor(i / across) + 0.5) * cell];
      layout.marks.push({ link, from: [x, y], to: [x + cell - 2, y], thickness: cell - 2 });
      const chip = link.from.at ? link.from : link.to;
      if (cell >= 28) layout.nodes.push({ at: [x + cell / 2 - 1, y], radius: 10, text: chip.name.replace(/\D/g, "") });
    });
    layout.height += 28 + Math.ceil(members.length / across) * cell;
  }
  return layout;
}

function paintLinks(canvas, layout, width) {
  const context = freshContext(canvas, width, layout.height);
  const unused = themeColour("line");
  for (const { link, from, to, thickness } of layout.marks) {
    Object.assign(context, { strokeStyle: link.busy > 0 ? heat(link.share) : unused, lineWidth: thickness });
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
  }
  const [soft, paper] = ["soft", "card"].map(themeColour);
  context.fillStyle = soft;
  layout.titles.forEach(({ text, at }) => context.fillText(text, ...at));
  context.textAlign = "center";
  for (const { at, radius, text } of layout.nodes) {
    context.fillStyle = soft;
    context.fillRect(at[0] - radius, at[1] - radius, 2 * radius, 2 * radius);
    context.fillStyle = paper;
    context.fillText(text, at[0], at[1] + 1, 2 * radius - 2);
  }
}

function linksCard(slice) {
  const links = slice.links.map(([from, to, medium, port, bytes, busy]) =>
    ({ from: slice.nodes[from], to: slice.nodes[to], medium: slice.media[medium], port, bytes, busy, share: busy / data.cycles }));
  const torus = slice.nodes.every((node) => node.at) && links.every((link) => link.medium !== "nvlink" && link.port < PORT_DIRECTIONS.length);
  const section = card("links", "Links", "The share of the run in which each was busy, one direction at a time." +
    (torus ? " A chip's arms are the links that it sends on: x runs across, y down, and z along the diagonal." : ""), true);
  const canvas = el("canvas", { role: "img", ariaLabel: "Heat map of the links" });
  const ramp = el("span", { className: "ramp", style: { background: `linear-gradient(to right, ${HEAT.map((colour) => `rgb(${colour})`)})` } });
  const name = (link) => `${link.from.name} → ${link.to.name}`;
  const busiest = [...links].sort((a, b) => b.busy - a.busy).slice(0, 5);
  section.append(canvas, el("div", { className: "legend" }, el("span", {}, swatch("var(--line)"), "unused"), "0%", ramp, "100%"),
    el("div", { className: "columns" }, table(["Busiest links", "Medium", "Data", "Busy"],
      busiest.map((link) => [name(link), link.medium, size(link.bytes), percent(link.share)]), (column) => column > 1)));
  let layout;
  onPaint(() => {
    const width = section.clientWidth - 36;
    layout = torus ? layOutTorus(slice, links, width) : layOutGroups(links, width);
    paintLinks(canvas, layout, width);
  });
  explain(canvas, (x, y) => {
    const distance = ({ from, to }) => Math.hypot((from[0] + to[0]) / 2 - x, (from[1] + to[1]) / 2 - y);
    const nearest = layout.marks.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best));
    const { link } = nearest;
    return distance(nearest) < 2 * nearest.thickness ? `${name(link)}, ${link.medium}\n${size(link.bytes)}, busy ${percent(link.share)}` : null;
  });
}
