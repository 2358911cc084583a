/* exported make, byId, numberText, numberCell, statusCell, factList, section */

// Whatever comes from results goes into the page as text nodes, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Four significant digits; empty for NaN.
 * @param {number} value
 */
function numberText(value) {
  if (Number.isNaN(value)) return "";
  return Math.abs(value) >= 1000 || Number.isInteger(value) ? String(Math.round(value)) : value.toPrecision(4);
}

/**
 * It sorts and is exported by its value.
 * @param {number} value
 */
function numberCell(value, text = numberText(value), style = "number") {
  return make("td", Number.isNaN(value) ? { class: style } : { class: style, "data-value": String(value) }, text);
}

/** @param {string} status */
function statusCell(status) {
  const order = ["fail", "error", "warn", "unchecked", "pass"].indexOf(status);
  return make("td", { "data-order": String(order) }, make("span", { class: `status ${status}` }, status));
}

/** @param {string[][]} facts Names and values; those with no value are left out. */
function factList(facts) {
  const given = facts.filter(([, value]) => value);
  const items = given.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value)));
  return make("dl", { class: "facts" }, ...items);
}

/**
 * @param {string} title
 * @param {string} lead
 * @param {Node[]} body
 */
function section(title, lead, ...body) {
  return make("section", {}, make("h2", {}, title), ...(lead ? [make("p", { class: "lead" }, lead)] : []), ...body);
}
