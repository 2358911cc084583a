/* global make, byId, statusCell, makeTable, valueReader */
/* exported Fleet, STATUSES, shadeOf, percentText, nodeLink, findingsTable */

/**
 * @typedef {object} FleetNode Its facts and GPUs are places in `texts`.
 * @property {string} name
 * @property {number} status A place in STATUSES.
 * @property {number} group
 * @property {number[]} statuses For each key.
 * @property {(number | null)[]} permille For each key, how far its slowest part is from the group.
 * @property {number[][]} facts Name and value.
 * @property {number[][]} gpus Name, model, serial, UUID and VBIOS.
 * @property {[string, (number | null)[]][]} ranks Each rank's GPU, for the keys where that is another number.
 * @property {number} unlisted Findings that the page had no room for.
 *
 * @typedef {object} FleetData As fleet_data.cpp writes it.
 * @property {string[]} keys
 * @property {number[]} order The nodes, worst first.
 * @property {{name: string, key: string, unit: string, gpu: number | null, sign: number}[]} metrics `sign` is 1 for a
 *   rate, -1 for a time and 0 for what is no speed.
 * @property {{name: string, norms: ((number | null)[] | null)[]}[]} groups Centre, spread and limit for each metric.
 * @property {FleetNode[]} nodes
 * @property {number[][]} findings Status, node, part, serial, code, message, cause and action, as places in `texts`.
 * @property {string[]} texts
 * @property {ValueIndex} values
 */

const STATUSES = ["pass", "unchecked", "warn", "error", "fail"];

/** The fleet that the page carries. Every status in it was judged before the page was written. */
class Fleet {
  constructor() {
    /** @type {FleetData} */
    this.data = JSON.parse(byId("fleet-data").textContent || "");
    this.value = valueReader(byId("fleet-values").textContent || "", this.data.values);
    this.findings = this.data.findings.map((places) => this.texts(places));
    this.placeOf = new Map(this.data.nodes.map((node, place) => [node.name, place]));
    const { groups, order, nodes } = this.data;
    this.members = groups.map((_, group) => order.filter((place) => nodes[place].group === group));
  }

  /** @param {number[]} places */
  texts(places) {
    return places.map((place) => this.data.texts[place]);
  }

  /**
   * NaN for what the group has none of.
   * @param {number} metric
   * @param {number} group
   */
  norm(metric, group) {
    const [centre, spread, limit] = this.data.groups[group].norms[metric] || [];
    return { centre: centre ?? NaN, spread: spread ?? NaN, limit: limit ?? NaN };
  }

  /**
   * A speed against its group's median: -0.12 is 12% slow.
   * @param {number} metric
   * @param {number} node
   */
  deviation(metric, node) {
    const ratio = this.value(metric, node) / this.norm(metric, this.data.nodes[node].group).centre;
    return ratio ** (this.data.metrics[metric].sign || NaN) - 1;
  }
}

/** @param {number} deviation */
function shadeOf(deviation) {
  return `shade${[-0.03, -0.1, -0.25].filter((step) => deviation <= step).length}`;
}

/** @param {number} deviation */
function percentText(deviation) {
  if (Number.isNaN(deviation)) return "";
  const size = Math.abs(100 * deviation).toFixed(1);
  return size === "0.0" ? "0.0%" : `${deviation < 0 ? "−" : "+"}${size}%`;
}

/**
 * @param {Fleet} fleet
 * @param {number} node
 */
function nodeLink(fleet, node) {
  return make("a", { href: `#node=${node}` }, fleet.data.nodes[node].name);
}

/** @param {Fleet} fleet */
function findingsTable(fleet) {
  if (!fleet.findings.length) return make("p", {}, "There is nothing to act on.");
  const headings = ["Status", "Node", "Part", "Serial", "Code", "Finding"];
  return makeTable({ name: "findings", shown: 15 }, headings, fleet.findings, (finding) => {
    const [status, node, part, serial, code, ...words] = finding;
    const place = fleet.placeOf.get(node);
    return [
      statusCell(status),
      make("td", { class: "whole" }, place === undefined ? node : nodeLink(fleet, place)),
      ...[part, serial, code].map((text) => make("td", { class: "whole" }, text)),
      make("td", {}, words.join(" ")),
    ];
  });
}
