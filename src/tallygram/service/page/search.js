// Search: the n-grams that match a pattern, as a table with bars.

import { get } from "./api.js";
import { corpusCard, groupChoices } from "./corpus.js";
import { bar, button, cautions, element, notice, table } from "./dom.js";
import { heading } from "./download.js";
import { plural, rounded, whole } from "./format.js";
import { lacksStore } from "./view.js";

const WILDCARD = /(?<!\\)\*/;

/** The words that the wildcards found are bold. */
function phrase(view, match, pattern, isFirst) {
  const tokens = match.ngram.split(" ");
  const marksWildcards = pattern.length === tokens.length;
  const words = tokens.map((token, index) => [
    index > 0 && " ",
    element(marksWildcards && /(?<!\\)[*|]/.test(pattern[index]) ? "b" : "span", {}, token),
  ]);
  if (match.extend === null) return element("span", { class: "phrase" }, words);
  return button({
    class: "phrase",
    title: "See what follows",
    "data-first": isFirst ? "" : null,
    onclick() {
      const { order } = view.store;
      const dropped = `Phrases were counted up to ${plural(order, "token")}, so “${tokens[0]}” has been left off the front`;
      view.go({ q: match.extend }, tokens.length < order ? [] : [dropped]);
      view.form.scrollIntoView({ block: "nearest" });
    },
  }, words);
}

/** Claims no more than the search has shown. */
async function whyNone(values, cut, signal) {
  const { words_only, ignore_case, where } = values;
  if (words_only && (await get("api/lookup", { ...values, words_only: "", top: 1 }, signal)).results[0]?.count) {
    return "Nothing matches with a word in place of the *. Untick “Words only” to let it be punctuation or the end of a sentence.";
  }
  const why = cut ? "It may be too rare for these counts." : `It never occurs in ${where ? "these texts" : "this corpus"}${ignore_case ? "" : " with exactly these capitals"}.`;
  return `${why} Try fewer words${ignore_case ? " or a * in place of one" : ", a * in place of one, or “Ignore case”"}.`;
}

/** The sum over every way of writing one phrase, shown or not. */
async function total(values, shown, signal) {
  if (!values.ignore_case || WILDCARD.test(values.q)) return null;
  const all = shown.length < Number(values.top) ? shown : (await get("api/lookup", { ...values, top: 0 }, signal)).results;
  const sum = (name) => all.reduce((so, match) => so + match[name], 0);
  const rate = all[0].per_million === null ? "" : `, ${rounded(sum("per_million"))} per million`;
  return element("p", { class: "summary" }, `${whole(sum("count"))} in all${rate}, in ${plural(all.length, "spelling")}`);
}

function showWordsOnly({ form, input }) {
  form.elements.words_only.disabled = !WILDCARD.test(input.value);
}

async function render(view, values, signal) {
  showWordsOnly(view);
  if (!values.q.trim()) return corpusCard(view.store);
  view.checkLength(values.q);
  const { results, cut, warnings } = await get("api/lookup", values, signal);
  if (!results[0]?.count) return [...cautions(warnings), notice("No matches", await whyNone(values, cut, signal))];
  const pattern = values.q.trim().split(/\s+/);
  const rows = results.map((match, index) => [
    phrase(view, match, pattern, index === 0),
    bar(match.count / results[0].count),
    whole(match.count),
    match.per_million === null ? "" : rounded(match.per_million),
    view.link("context", { q: match.pattern, where: values.where }, { "aria-label": `Context of ${match.ngram}` }, "Context"),
  ]);
  const all = results.length < 2 ? "" :
    view.link("context", { q: values.q, where: values.where, ignore_case: values.ignore_case }, { "aria-label": "Context of all the matches" }, "All");
  const isFull = results.length === Number(values.top);
  const title = isFull ? `The ${whole(results.length)} commonest` : `${whole(results.length)} found`;
  return element("div", { class: "card" },
    cautions(warnings),
    heading(title, "Choose a phrase to see what follows it", "api/lookup", values),
    await total(values, results, signal),
    table(["Phrase", "", "Count", "Per million", all], rows, { class: "matches" }));
}

export default {
  render,
  examples: (found) => found.searches,
  setUp(view) {
    view.offerStores(view.info.stores);
    view.input.addEventListener("input", () => showWordsOnly(view));
  },
  adapt: (view) => view.offer("where", [["", "All texts"], ...groupChoices(view.store)]),
  lacks: lacksStore,
};
