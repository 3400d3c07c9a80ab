// Predict: suggestions while typing, the tree of continuations, and generated text.

import { get, post } from "./api.js";
import { button, element, failure } from "./dom.js";
import { hasOrder, method, percent } from "./format.js";
import { tree } from "./tree.js";
import { choiceOf, lacksModel } from "./view.js";

const SUGGESTIONS = 8;
const BRANCHES = 5;
const SAMPLES = 3;
const UNFINISHED_WORD = /[\p{L}\p{M}\p{N}'’]+$/u;

/** Completions of the word being typed, or else the words that may follow the text. */
async function suggestions(view, text, model, next) {
  const hasWords = ["words", "whitespace"].includes(model.tokenizer);
  const begun = (hasWords && text.match(UNFINISHED_WORD)?.[0]) || "";
  let context = text.slice(0, text.length - begun.length);
  let words = await next(context, SUGGESTIONS, begun);
  if (begun && !words.length) words = await next((context = text), SUGGESTIONS);

  function accept(append) {
    const closesUp = model.tokenizer === "words" && /^[.,;:!?]/.test(append);
    view.go({ q: (closesUp ? context.trimEnd() : context) + append + (hasWords ? " " : ""), open: "" });
    view.input.focus();
  }
  // The tree shows the markers' chances, but nobody wants to type them.
  return words.filter(({ word, append }) => append && word !== "<unk>").map(({ word, probability, append }) =>
    button({ class: "suggestion", onclick: () => accept(append) },
      word, element("small", {}, percent(probability, 2))));
}

async function write({ q, temperature, seed }, choice, signal) {
  const samples = Array.from({ length: Number(temperature) ? SAMPLES : 1 }, async (_, index) => {
    const options = { prompt: q, temperature, seed: Number(seed) + index, max_tokens: 60 };
    const { text } = (await post("api/generate", { ...choice, ...options }, signal)).results[0];
    const prompt = text.startsWith(q.trimEnd()) ? q.trimEnd() : "";
    return element("p", { class: "sample" },
      element("b", {}, prompt), text ? text.slice(prompt.length) : "(an empty sentence)");
  });
  const content = await Promise.all(samples).catch((error) => [failure(error)]);
  if (!signal.aborted) document.getElementById("generated").replaceChildren(...content);
}

function showTemperature(view) {
  const { value } = view.form.elements.temperature;
  document.getElementById("temperature").textContent = Number(value).toFixed(1);
}

async function render(view, values, signal) {
  const model = view.info.models.find(({ name }) => name === values.model);
  const choice = choiceOf(model, values.order);
  const next = async (context, top, starts_with) =>
    (await get("api/next", { ...choice, context, top, starts_with }, signal)).results;
  // The likeliest branch starts open, to show that branches open. "none" is all shut.
  const open = new Set((values.open || "0").split("-"));
  open.delete("none");
  const changed = () => view.remember({ open: [...open].join("-") || "none" });
  view.form.elements.order.disabled = !hasOrder(model);
  showTemperature(view);
  write(values, choice, signal);
  const [chips, branches] = await Promise.all([
    suggestions(view, values.q, model, next),
    tree(values.q, (context) => next(context, BRANCHES), open, changed),
  ]);
  const title = values.q.trim() ? "How it may go on" : "How a sentence may start";
  const hint = element("small", {}, "Choose a word to unfold what follows it");
  if (!signal.aborted) document.getElementById("suggestions").replaceChildren(...chips);
  return element("div", { class: "card" }, element("h2", {}, title, hint), branches);
}

export default {
  render,
  examples: (found) => found.prompts?.map((prompt) => `${prompt} `),
  lacks: lacksModel,
  ofText: { open: "" },
  setUp(view) {
    view.offer("model", view.info.models.map((model) => [model.name, `${method(model)} (${model.name.split(":")[0]})`]));
    view.offerOrders();
    view.form.elements.temperature.addEventListener("input", () => showTemperature(view));
    document.getElementById("again").addEventListener("click", () =>
      view.go({ seed: Number(view.form.elements.seed.value) + SAMPLES }));
  },
};
