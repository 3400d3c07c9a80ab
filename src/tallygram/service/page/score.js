// Score: each word coloured by surprise, under every model side by side.

import { post } from "./api.js";
import { button, cautions, element, failure, notice, table } from "./dom.js";
import { hasOrder, hasProbabilities, logarithm, method, percent, rounded } from "./format.js";
import { choiceOf, lacksModel } from "./view.js";

// A word of one chance in a million, or less, gets the strongest colour.
const MOST_SURPRISING_LOG10 = -6;

function title(model, { order }) {
  const cut = order && `, order ${model.order} cut to ${order}`;
  return element("h2", {}, method(model), cut, element("small", {}, model.name));
}

const quoted = (text) => element("span", { class: "gram" }, text);

function summary(model, { log10, tokens, oov }) {
  if (log10 === null) return "impossible: some n-gram was never seen";
  const parts = [`log₁₀ ${logarithm(log10)}`];
  if (!hasProbabilities(model)) parts.push("a score, not a probability");
  else if (tokens) parts.push(`perplexity ${rounded(10 ** (-log10 / tokens))}`);
  if (oov) parts.push(`${oov} unknown`);
  return parts.join(" · ");
}

/** The back-offs and the match, whose logs add up to the word's. */
function working(model, word) {
  const rows = word.backoffs.map(({ history, log10 }) => [
    ["Backed off from ", quoted(history)],
    logarithm(log10),
  ]);
  if (word.log10 === null) {
    rows.push([word.oov ? "The word was never seen" : ["Only ", quoted(word.ngram), " was seen"], ""]);
  } else if (!hasOrder(model) && !word.oov) {
    rows.push(["Predicted from all the words before it", logarithm(word.log10)]);
  } else {
    const paid = word.backoffs.reduce((sum, { log10 }) => sum + log10, 0);
    const found = word.oov ? "An unknown word, scored as " : `Matched the ${word.matched}-gram `;
    rows.push([[found, quoted(word.ngram)], logarithm(word.log10 - paid)]);
  }
  const amount = hasProbabilities(model) ? percent(10 ** word.log10) : `a score of ${rounded(10 ** word.log10)}`;
  const total = word.log10 === null ? "Impossible" : `In all, ${amount}`;
  rows.push([total, logarithm(word.log10)]);
  return table([["How ", quoted(word.token), " was scored"], "log₁₀"], rows, { class: "working" });
}

function token(model, word, onclick) {
  const mark = word.oov ? "?" : hasOrder(model) && `${word.matched}`;
  return button({
    class: word.log10 === null ? "token impossible" : "token",
    "--surprise": Math.min(Math.max((word.log10 ?? 0) / MOST_SURPRISING_LOG10, 0), 1),
    "aria-label": `${word.token}, log ${logarithm(word.log10)}`,
    title: `${word.ngram}: ${logarithm(word.log10)}`,
    onclick,
  }, element("span", {}, word.token), mark && element("small", {}, mark));
}

function panel(model, heading, { results: [result], warnings }, choose) {
  const tokens = result.words.map((word, index) => token(model, word, ({ currentTarget }) => {
    choose(index);
    currentTarget.scrollIntoView({ block: "nearest" });
  }));
  const detail = element("div", { class: "detail" });
  let end = 0;
  const sentences = result.sentences.map((sentence) => [
    tokens.slice(end, (end += sentence.tokens)),
    result.sentences.length > 1 && element("small", { class: "total" }, summary(model, sentence)),
  ].flat());
  const card = element("div", { class: "card" },
    heading,
    cautions(warnings),
    element("p", { class: "summary" }, summary(model, result)),
    element("div", { class: "tokens" }, sentences),
    detail);

  function select(chosen) {
    tokens.forEach((node, index) => node.setAttribute("aria-pressed", index === chosen));
    detail.replaceChildren(result.words[chosen] ? working(model, result.words[chosen]) : "");
  }
  return { card, select, words: result.words };
}

function key(models) {
  return element("p", { class: "key" },
    element("span", {}, "expected", element("span", { class: "ramp" }), "one in a million"),
    models.some(hasOrder) && element("span", {}, "The small number is the length of the n-gram that matched."));
}

async function render(view, { q, order, word }, signal) {
  if (!q.trim()) return notice("Nothing scored yet", "Type or paste some text, or pick one of the model's own above.");
  view.checkLength(q, "detailed_characters");
  const { models } = view.info;
  const select = (chosen) => panels.forEach((each) => each.select?.(chosen));
  function choose(chosen) {
    select(chosen);
    view.remember({ word: chosen });
  }
  const panels = await Promise.all(models.map((model) => {
    const choice = choiceOf(model, order);
    const heading = title(model, choice);
    return post("api/score", { texts: [q], words: true, split: true, ...choice }, signal).then(
      (reply) => panel(model, heading, reply, choose),
      (error) => ({ card: element("div", { class: "card" }, heading, failure(error)) }),
    );
  }));
  // Until the reader chooses, the most surprising word is the one explained.
  const scores = (panels[0].words ?? []).map(({ log10 }) => log10 ?? -Infinity);
  const isChosen = word !== "" && word in scores;
  select(isChosen ? Number(word) : scores.indexOf(Math.min(...scores)));
  return [element("div", { class: "panels" }, panels.map(({ card }) => card)), key(models)];
}

export default {
  render,
  examples: (found) => found.sentences,
  lacks: lacksModel,
  ofText: { word: "" },
  setUp: (view) => view.offerOrders(),
};
