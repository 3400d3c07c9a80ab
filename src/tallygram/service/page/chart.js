// A line chart of values by year, read by pointer or by keyboard. A null is a gap.

import { element, shape } from "./dom.js";

const COLOURS = 8;
const MARGIN = { top: 12, right: 18, bottom: 28 };
const DIGIT_WIDTH = 8;
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

/** About `count` round numbers that span the range. */
function ticks(low, high, count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function styleOf(index) {
  return { "--colour": `var(--series-${index % COLOURS})`, class: index < COLOURS ? "series" : "series dashed" };
}

/** The places of each unbroken stretch of values. */
function stretches(values) {
  const found = [];
  values.forEach((value, place) => {
    if (value === null) return;
    if (place === 0 || values[place - 1] === null) found.push([]);
    found.at(-1).push(place);
  });
  return found;
}

/** `years` has the first year of each bin. A value is the mean of its bin and `reach` more each way. */
export function lineChart(years, lastYear, lines, format, { reach, hasText }) {
  const last = years.length - 1;
  const endOf = (place) => (years[place + 1] ?? lastYear + 1) - 1;
  const range = (first, final) => [...new Set([years[first], endOf(final)])].join("–");
  function period(place) {
    if (!reach) return range(place, place);
    const own = hasText[place] ? "" : `, which has no text`;
    return `Mean of ${range(Math.max(place - reach, 0), Math.min(place + reach, last))}, around ${range(place, place)}${own}`;
  }
  const values = lines.flatMap((line) => line.values);
  const levels = ticks(values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0), 5);
  const left = 12 + DIGIT_WIDTH * Math.max(...levels.map((level) => format(level).length));
  const svg = shape("svg", { "aria-hidden": "true" });
  const marker = shape("g");
  const tip = element("div", { class: "tip", hidden: "" });
  const plot = element("div", {
    class: "plot", tabindex: 0, role: "slider", "aria-label": "Year",
    "aria-valuemin": years[0], "aria-valuemax": years[last], "aria-valuenow": years[last],
  }, svg, tip);
  let chosen = last;

  const span = () => plot.clientWidth - left - MARGIN.right;
  const xOfYear = (year) => left + span() * (lastYear > years[0] ? (year - years[0]) / (lastYear - years[0]) : 0.5);
  const x = (place) => xOfYear((years[place] + endOf(place)) / 2);
  const y = (value) => {
    const share = (levels.at(-1) - value) / (levels.at(-1) - levels[0]);
    return MARGIN.top + share * (plot.clientHeight - MARGIN.top - MARGIN.bottom);
  };
  const dot = (line, index, place) => line.values[place] !== null &&
    shape("circle", { ...styleOf(index), cx: x(place), cy: y(line.values[place]), r: 4 });
  const reading = (line) => (line.values[chosen] === null ? "no data" : format(line.values[chosen]));

  function draw() {
    clear(); // the tip was placed for the old width
    const marks = ticks(years[0], lastYear, Math.max(span() / 60, 1), 1)
      .filter((year) => year >= years[0] && year <= lastYear);
    svg.replaceChildren(
      ...levels.flatMap((level) => [
        shape("line", { x1: left, x2: left + span(), y1: y(level), y2: y(level) }),
        shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
      ]),
      ...marks.map((year) =>
        shape("text", { x: xOfYear(year), y: plot.clientHeight - 8, "text-anchor": "middle" }, `${year}`)),
      ...lines.flatMap((line, index) => stretches(line.values).map((places) => {
        const points = places.map((place) => `${x(place)},${y(line.values[place])}`).join(" ");
        return places.length > 1 ? shape("polyline", { ...styleOf(index), points }) : dot(line, index, places[0]);
      })),
      marker,
    );
  }

  function point(place) {
    chosen = Math.min(Math.max(place, 0), last);
    marker.replaceChildren(
      shape("line", { class: "cursor", x1: x(chosen), x2: x(chosen), y1: y(levels[0]), y2: MARGIN.top }),
      ...lines.map((line, index) => dot(line, index, chosen)).filter(Boolean),
    );
    const ranked = [...lines.entries()].sort(([, a], [, b]) => b.values[chosen] - a.values[chosen]);
    tip.replaceChildren(
      element("strong", {}, period(chosen)),
      ...ranked.map(([index, line]) =>
        element("div", styleOf(index), element("span", {}, line.name), element("b", {}, reading(line)))),
    );
    tip.hidden = false;
    const beside = chosen > last / 2 ? x(chosen) - tip.offsetWidth - 12 : x(chosen) + 12;
    tip.style.left = `${Math.max(Math.min(beside, plot.clientWidth - tip.offsetWidth), 0)}px`;
    const spoken = ranked.map(([, line]) => `${line.name} ${reading(line)}`);
    plot.setAttribute("aria-valuenow", years[chosen]);
    plot.setAttribute("aria-valuetext", `${period(chosen)}: ${spoken.join(", ")}`);
  }

  function clear() {
    marker.replaceChildren();
    tip.hidden = true;
  }

  for (const type of ["pointermove", "pointerdown"]) {
    plot.addEventListener(type, ({ clientX }) => {
      const pointer = clientX - plot.getBoundingClientRect().left;
      const distances = years.map((_, place) => Math.abs(pointer - x(place)));
      point(distances.indexOf(Math.min(...distances)));
    });
  }
  plot.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && clear());
  plot.addEventListener("focus", () => point(chosen));
  plot.addEventListener("blur", clear);
  plot.addEventListener("keydown", (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    point(chosen + KEY_STEPS[event.key]);
  });
  new ResizeObserver(draw).observe(plot);
  const legend = lines.map((line, index) => element("li", styleOf(index), line.name));
  return element("div", {}, plot, element("ul", { class: "legend" }, legend));
}
