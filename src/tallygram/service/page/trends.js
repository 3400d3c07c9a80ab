// Trends: frequencies by year.

import { request } from "./api.js";
import { lineChart } from "./chart.js";
import { element, notice } from "./dom.js";
import { percent, rounded } from "./format.js";

const dated = (info) => info.stores.filter((store) => store.years);

async function render(view, values, signal) {
  const { years } = view.info.stores.find((store) => store.name === values.store);
  view.form.elements.years.placeholder = years.join("-");
  if (!values.q.trim()) return notice("Nothing plotted yet", "Type some phrases, or pick an example above.");
  const response = await request("api/trend", values, signal);
  const series = await response.json();
  if (!series.some((line) => line.timeseries.some(Boolean))) {
    return notice("No matches in these years", "Try other years, fewer words, or “Ignore case”.");
  }
  const isFrequency = response.headers.get("X-Is-Frequency") === "true";
  const lines = series.map(({ ngram, timeseries }) => ({ name: ngram, values: timeseries }));
  return element("div", { class: "card" },
    element("h2", {}, isFrequency ? "Frequency by year" : "Count by year",
      element("small", {}, "Point at a year, or use the arrow keys")),
    lineChart(parseInt(response.headers.get("X-Years")), lines, isFrequency ? percent : rounded));
}

export default {
  render,
  examples: (found) => found.trends,
  setUp: (view) => view.offerStores(dated(view.info)),
  lacks(info) {
    if (!dated(info).length) return ["No dated counts are being served", "Count with --year-column or --year-pattern, and serve that store."];
  },
};
