// The OpenAPI description as a page, with a form to try each call.

import { askJson, element } from "./common.js";

const api = await askJson("openapi.json");

function typeOf(schema) {
  if (schema.$ref) return typeOf(resolved(schema));
  if (schema.properties) return `{${Object.entries(schema.properties).map(([name, own]) => `${name}: ${typeOf(own)}`).join(", ")}}`;
  if (schema.type === "array") return `[${(schema.prefixItems ?? [schema.items]).map(typeOf).join(", ")}]`;
  return schema.anyOf?.map(typeOf).join(" or ") ?? schema.enum?.join(" or ") ?? schema.type ?? "JSON";
}

const resolved = (schema) => api.components.schemas[schema.$ref.split("/").at(-1)];

function described(path, method, { description, parameters = [], requestBody, responses }) {
  const wish = requestBody?.content["application/json"]?.schema;
  const body = requestBody && (wish
    ? element("textarea", { value: JSON.stringify(resolved(wish).examples[0]), ariaLabel: "The body" })
    : element("input", { type: "file", required: true, ariaLabel: "The file" }));
  const fields = parameters.map(({ name, required, schema }) => element("input", { name, required, value: schema.default ?? "" }));
  const result = element("pre", { role: "status" });
  const form = element("form", {}, ...fields.map((x) => element("label", {}, `${x.name} `, x)), body ?? "", element("button", { className: "strong" }, "Try it"));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values = new URLSearchParams(new FormData(form));
    const address = `${path.slice(1).replace(/{(\w+)}/, (_, name) => encodeURIComponent(values.get(name)))}?${values}`;
    const answer = await fetch(address, { method, body: body?.files?.[0] ?? body?.value, headers: wish && { "Content-Type": "application/json" } });
    const isText = /json|mpegurl|text/.test(answer.headers.get("content-type"));
    result.textContent = `${answer.status} ${isText ? (await answer.text()).slice(0, 5000) : answer.headers.get("content-type")}`;
  };
  const lines = Object.entries(responses).map(([code, { description, content }]) =>
    `${code} ${code === "200" && content ? typeOf(Object.values(content)[0].schema) : description}`);
  if (requestBody) lines.unshift(`Body: ${wish ? typeOf(wish) : "the file's bytes"}`);
  return element("details", {}, element("summary", {}, element("b", {}, `${method} ${path}`), ` ${description.replaceAll("`", "")}`),
    element("pre", {}, lines.join("\n\n")), form, result);
}

const calls = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, call]) => ({ path, method, call })));
document.body.append(element("p", {}, api.info.description));
for (const [tag, own] of Map.groupBy(calls, ({ call }) => call.tags[0])) {
  document.body.append(element("h2", {}, tag), ...own.map(({ path, method, call }) => described(path, method.toUpperCase(), call)));
}
