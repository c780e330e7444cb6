// One figure of every tooth over time.

import { isBeyond, toothIn, written } from "compare/chart.js";

const WIDTH = 330;
const HEIGHT = 104;
const BOX = { left: 30, right: 296, top: 20, bottom: 88 };
const LABEL_PX = 11;

function draw(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

// From 0 to 1: by date where every visit has one, and otherwise evenly.
function times(visits) {
  const days = visits.map(({ date }) => Date.parse(date));
  const places = days.every(Number.isFinite) && days.at(-1) > days[0] ? days : visits.map((_, at) => at);
  return places.map((place) => (place - places[0]) / (places.at(-1) - places[0]));
}

// A visit at which the figure was not measured leaves a gap.
function readingsOf(jaw, key, column) {
  const later = jaw.visits.slice(1).map((visit) => toothIn(visit, key)?.figures[column]);
  return later.some(Boolean) ? [[0, later.find(Boolean)[1]], ...later] : [];
}

/**
 * @param {any} jaw
 * @param {import("compare/chart.js").Figure} figure
 * @param {number} [chosen] The key of a tooth to pick out. The band is its noise, or else the middle tooth's.
 */
export function plotOf(jaw, { column, title, unit, digits }, chosen) {
  const lines = jaw.chart
    .map(({ key, number }) => ({ key, number, readings: readingsOf(jaw, key, column) }))
    .filter(({ readings }) => readings.length);
  const plot = draw("svg", { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  plot.append(
    draw("text", { class: "title", x: 0, y: 11 }, `${title}, ${unit}${lines.length ? "" : ": not measured"}`),
  );
  if (!lines.length) return plot;

  const banded = lines.some(({ key }) => key === chosen) ? lines.filter(({ key }) => key === chosen) : lines;
  const noises = jaw.visits.map((_, at) => {
    const own = banded.flatMap(({ readings }) => readings[at]?.[1] ?? []).sort((a, b) => a - b);
    return own[own.length >> 1] ?? 0;
  });
  const values = lines.flatMap(({ readings }) => readings.filter(Boolean).map(([value]) => value));
  const high = Math.max(...values, ...noises.map((noise) => 2 * noise));
  const low = Math.min(...values);
  const xs = times(jaw.visits).map((time) => BOX.left + time * (BOX.right - BOX.left));
  const y = (value) => BOX.bottom - ((Math.max(value, low) - low) / (high - low)) * (BOX.bottom - BOX.top);
  const edge = (sign) => xs.map((x, at) => `${x},${y(sign * noises[at])}`);
  plot.append(draw("polygon", { class: "noise", points: [...edge(1), ...edge(-1).reverse()].join(" ") }));
  for (const value of [0, high]) {
    plot.append(
      draw("path", { class: "rule", d: `M${BOX.left},${y(value)}H${BOX.right}` }),
      draw("text", { x: BOX.left - 4, y: y(value) + 3, "text-anchor": "end" }, written(value, value ? digits : 0)),
    );
  }
  for (const [at, anchor] of /** @type {const} */ ([
    [0, "start"],
    [xs.length - 1, "end"],
  ])) {
    const caption = jaw.visits[at].date ?? `Visit ${at + 1}`;
    plot.append(draw("text", { x: xs[at], y: HEIGHT - 4, "text-anchor": anchor }, caption));
  }

  const labelled = [];
  const last = ({ readings }) => readings.findLast(Boolean);
  const rank = (line) => (line.key === chosen ? Infinity : Math.abs(last(line)[0]));
  const groups = lines
    .sort((a, b) => rank(b) - rank(a))
    .map((line) => {
      const { key, number, readings } = line;
      const kind = key === chosen ? "chosen" : isBeyond(last(line)) ? "beyond" : "";
      const step = (own, at) => (own ? `${readings[at - 1] ? "L" : "M"}${xs[at]},${y(own[0])}` : "");
      const height = y(last(line)[0]);
      const hasRoom = kind && labelled.every((other) => Math.abs(other - height) > LABEL_PX);
      if (hasRoom) labelled.push(height);
      return draw(
        "g",
        { class: kind },
        draw("path", { class: "line", d: readings.map(step).join("") }),
        ...readings.map((own, at) => own && draw("circle", { cx: xs[at], cy: y(own[0]), r: 1.7 })),
        hasRoom && draw("text", { x: BOX.right + 6, y: height + 3 }, String(number)),
      );
    });
  plot.append(...groups.reverse());
  return plot;
}
