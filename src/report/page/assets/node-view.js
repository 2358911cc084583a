/* global make, numberCell, factList, section, makeTable, equipTables, searchTable, naturalOrder */
/* global STATUSES, shadeOf, percentText */
/* exported showNode */

/**
 * @typedef {{metric: number, key: string, part: string, value: number, deviation: number}} NodeReading
 */

/**
 * What the node has, and the speeds that its group has and it lacks. The slowest come first.
 * @param {Fleet} fleet
 * @param {number} place
 * @returns {NodeReading[]}
 */
function nodeReadings(fleet, place) {
  const node = fleet.data.nodes[place];
  const ranks = new Map(node.ranks);
  const readings = fleet.data.metrics.map(({ key, gpu: rank }, metric) => {
    const gpus = ranks.get(key) || [];
    const gpu = (gpus.length === 1 ? gpus[0] : gpus[rank ?? -1]) ?? rank;
    const name = gpu !== null && node.gpus[gpu] ? fleet.texts(node.gpus[gpu])[0] : `GPU ${gpu}`;
    const part = gpu === null ? "node" : name;
    return { metric, key, part, value: fleet.value(metric, place), deviation: fleet.deviation(metric, place) };
  });
  const level = (/** @type {NodeReading} */ { deviation }) => (Number.isNaN(deviation) ? Number.MAX_VALUE : deviation);
  return readings
    .filter(({ metric, value }) => !Number.isNaN(value) || !Number.isNaN(fleet.norm(metric, node.group).centre))
    .sort((a, b) => level(a) - level(b));
}

/**
 * @param {Fleet} fleet
 * @param {FleetNode} node
 */
function nodeActions(fleet, node) {
  /** @type {HTMLElement[]} */
  const cards = fleet.findings
    .filter(([, name]) => name === node.name)
    .map(([status, , part, serial, code, message, cause, action]) =>
      make("article", { class: `card ${status}` },
        make("h3", {}, make("span", { class: `status ${status}` }, status), ` ${code}`),
        make("p", { class: "part" }, make("b", {}, part), make("span", {}, serial && `serial ${serial}`)),
        make("p", {}, message),
        factList([["Likely cause", cause], ["Action", action]])));
  if (node.unlisted) cards.push(make("p", {}, `And ${node.unlisted} more, which gpuvet result outliers prints.`));
  return cards.length ? [section("Actions", "", ...cards)] : [];
}

/**
 * Benchmarks by parts.
 * @param {Fleet} fleet
 * @param {NodeReading[]} readings
 */
function partsMap(fleet, readings) {
  const speeds = readings.filter(({ metric }) => fleet.data.metrics[metric].sign);
  const parts = [...new Set(speeds.map(({ part }) => part))].sort(naturalOrder.compare);
  const keys = [...new Set(speeds.map(({ key }) => key))].sort();
  const table = makeTable({ name: "parts", shown: 0, style: "map parts" }, ["Benchmark", ...parts], keys, (key) => [
    make("td", { "data-key": key }, key),
    ...parts.map((part) => {
      const own = speeds.filter((reading) => reading.key === key && reading.part === part);
      const known = own.map(({ deviation }) => deviation).filter((deviation) => !Number.isNaN(deviation));
      if (!own.length) return make("td", {});
      const isMissing = own.every(({ value }) => Number.isNaN(value));
      if (!known.length) return make("td", { class: "cell unchecked" }, isMissing ? "missing" : "–");
      const median = (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2;
      return numberCell(Number((100 * median).toFixed(2)), percentText(median), `cell unchecked ${shadeOf(median)}`);
    }),
  ]);
  const lead = "The median of each part's speeds against its group's; darker is slower. Choose a cell for its figures.";
  return keys.length ? [section("Parts", lead, table)] : [];
}

/**
 * @param {Fleet} fleet
 * @param {FleetNode} node
 * @param {NodeReading[]} readings
 */
function nodeMetrics(fleet, node, readings) {
  const headings = ["Metric", "Part", ">Value", "Unit", ">Group's median", ">Limit", ">From median (%)"];
  const table = makeTable({ name: "metrics", shown: 15 }, headings, readings, ({ metric, part, value, deviation }) => {
    const { name, unit } = fleet.data.metrics[metric];
    const { centre, limit } = fleet.norm(metric, node.group);
    return [
      make("td", { class: "code" }, name),
      make("td", { class: "whole" }, part),
      Number.isNaN(value) ? numberCell(value, "missing") : numberCell(value),
      make("td", {}, unit),
      numberCell(centre),
      numberCell(limit),
      numberCell(Number((100 * deviation).toFixed(2)), percentText(deviation), `number ${shadeOf(deviation)}`),
    ];
  });
  return section("Metrics", "To four significant digits.", table);
}

/**
 * Fills `view` with one node.
 * @param {HTMLElement} view
 * @param {Fleet} fleet
 * @param {number} place
 * @param {string | undefined} key Its metrics are shown only for this benchmark.
 */
function showNode(view, fleet, place, key) {
  const node = fleet.data.nodes[place];
  const status = STATUSES[node.status];
  const word = { unchecked: "not judged", error: "incomplete" }[status] || status;
  const group = `Held against its group: ${fleet.data.groups[node.group].name} (${fleet.members[node.group].length}).`;
  const readings = nodeReadings(fleet, place);
  const gpus = makeTable({ name: "gpus", shown: 0 }, ["Part", "Model", "Serial", "UUID", "VBIOS"], node.gpus, (gpu) =>
    fleet.texts(gpu).map((text) => make("td", {}, text)));
  // Markup that was escaped when the page was written. It is kept as text, so that opening the page need not parse it.
  const own = document.getElementById(`node-${place}`);
  const absent = "The page had no room for this node's own charts. Its results alone give a report with them.";
  view.replaceChildren(
    make("p", { class: "back" }, make("a", { href: "#" }, "← All nodes")),
    make("header", { class: `verdict ${status}` },
      make("strong", {}, word),
      make("div", {}, make("h1", {}, node.name), make("p", {}, group))),
    factList(node.facts.map((fact) => fleet.texts(fact)).map(([name, value]) => [name.replace(/_/g, " "), value])),
    ...nodeActions(fleet, node),
    ...partsMap(fleet, readings),
    ...(node.gpus.length ? [section("GPUs", "", gpus)] : []),
    nodeMetrics(fleet, node, readings),
    own ? document.createRange().createContextualFragment(own.textContent || "") : make("p", {}, absent),
  );
  equipTables(view);
  if (key !== undefined) searchTable(view.querySelector("[data-name=metrics]"), `${key}/`);
}
