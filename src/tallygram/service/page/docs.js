// Shows the service's OpenAPI document, with a form to try each route.

import { send, setToken } from "./api.js";
import { element, table } from "./dom.js";
import "./theme.js";

const specification = await (await send("openapi.json")).json();
const BOUNDS = { minimum: "least", exclusiveMinimum: "above", maximum: "most", maxLength: "longest", maxItems: "most items", default: "default" };

const resolved = (schema) => specification.components.schemas[schema.$ref?.split("/").at(-1)] ?? schema;
const schemaOf = (message) => resolved(message.content["application/json"].schema);

function typeOf(schema) {
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.items) return `[${typeOf(schema.items)}]`;
  return schema.enum?.join(" | ") ?? resolved(schema).type ?? "any";
}

/** A row for each field, and for the fields inside it. */
function fieldRows(reference, prefix = "") {
  const schema = resolved(reference.anyOf?.[0] ?? reference);
  if (schema.items) return fieldRows(schema.items, `${prefix.slice(0, -1)}[].`);
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const bounds = Object.entries(BOUNDS).filter(([key]) => key in field)
      .map(([key, label]) => `${label} ${JSON.stringify(field[key])}`);
    const notes = element("small", {}, bounds.join(", "));
    const row = [element("code", {}, prefix + name), typeOf(field), [field.description, " ", notes]];
    return [row, ...fieldRows(field, `${prefix}${name}.`)];
  });
}

function fields(title, schema) {
  const rows = fieldRows(schema);
  return rows.length > 0 && element("div", { class: "fields" }, table([title, "Type", "Meaning"], rows));
}

function trial(method, path, inputs) {
  const examples = Object.entries(inputs.properties).filter(([, field]) => field.examples)
    .map(([name, field]) => [name, field.examples[0]]);
  const isPost = method === "POST";
  const query = new URLSearchParams(isPost ? [] : examples.filter(([name]) => !path.includes(`{${name}}`)));
  const filledPath = path.slice(1).replace(/{(\w+)}/, (_, name) => inputs.properties[name].examples[0]);
  const value = isPost ? JSON.stringify(Object.fromEntries(examples)) : filledPath + (query.size ? `?${query}` : "");
  const input = element("input", { value, "aria-label": isPost ? "Body" : "Path and query", spellcheck: "false" });
  const reply = element("pre", { role: "status", tabindex: 0, hidden: "" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      const response = await (isPost ? send(filledPath, { method, body: input.value }) : send(`./${input.value}`));
      const isJson = response.headers.get("Content-Type") === "application/json";
      const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
      reply.textContent = `${response.status} ${response.statusText}\n${text}`;
    } catch (error) {
      reply.textContent = error.message;
    }
    reply.hidden = false;
  }
  return element("form", { onsubmit },
    element("div", { class: "ask" }, input, element("button", { class: "primary" }, "Send")), reply);
}

function route(path, method, operation) {
  const inputs = operation.requestBody
    ? schemaOf(operation.requestBody)
    : { properties: Object.fromEntries((operation.parameters ?? []).map(({ name, schema }) => [name, schema])) };
  return element("details", { class: "card route" },
    element("summary", {}, element("code", {}, `${method} ${path}`), element("small", {}, operation.description)),
    fields(operation.requestBody ? "Body" : "Parameter", inputs),
    fields("Reply", schemaOf(operation.responses[200])),
    trial(method, path, inputs));
}

document.getElementById("token").addEventListener("input", ({ target }) => setToken(target.value));
document.getElementById("routes").append(...Object.entries(specification.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => route(path, method.toUpperCase(), operation))));
