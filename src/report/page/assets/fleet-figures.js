/* global make, numberText, numberCell, makeTable, percentText, nodeLink */
/* exported fleetFigures */

const HISTOGRAM_BINS = 60;

/**
 * One metric over the nodes of a group.
 * @param {Fleet} fleet
 * @param {number} metric
 * @param {number} group
 */
function histogram(fleet, metric, group) {
  const { name, unit } = fleet.data.metrics[metric];
  const { centre, limit } = fleet.norm(metric, group);
  const values = fleet.members[group].map((node) => fleet.value(metric, node)).filter(Number.isFinite);
  const reach = [...values, centre, limit].filter(Number.isFinite);
  const low = reach.reduce((a, b) => Math.min(a, b), Infinity);
  // With room for the name of a mark at the far end.
  const high = low + 1.06 * (reach.reduce((a, b) => Math.max(a, b), -Infinity) - low);
  const share = (/** @type {number} */ value) => (high > low ? (value - low) / (high - low) : 0.5);
  const counts = new Array(HISTOGRAM_BINS).fill(0);
  for (const value of values) ++counts[Math.min(Math.floor(share(value) * HISTOGRAM_BINS), HISTOGRAM_BINS - 1)];

  // By the root of the count, or one bad node among a thousand would not be seen.
  const bars = counts.map((count) =>
    make("i", { style: `height:${100 * Math.sqrt(count / Math.max(...counts, 1))}%`, title: `${count} nodes` }));
  const marks = Object.entries({ median: centre, limit })
    .filter(([, value]) => Number.isFinite(value))
    .map(([mark, value]) => make("span", { class: mark, style: `left:${100 * share(value)}%` }, mark));
  const ends = [numberText(low), "height by the square root of the count", numberText(high)];
  return make("figure", { class: "spread" },
    make("figcaption", {}, `${name}${unit && ` (${unit})`} on ${values.length} nodes`),
    make("div", { class: "histogram", role: "img", "aria-label": `Distribution of ${name}` }, ...bars, ...marks),
    make("div", { class: "ends" }, ...ends.map((text) => make("span", {}, text))));
}

/**
 * Each metric that a group has, with its slowest node if it is a speed. The furthest from its median come first.
 * @param {Fleet} fleet
 */
function slowestReadings(fleet) {
  const readings = [];
  for (const [group, members] of fleet.members.entries()) {
    for (const [metric, { sign }] of fleet.data.metrics.entries()) {
      if (Number.isNaN(fleet.norm(metric, group).centre)) continue;
      let node = -1;
      let least = Infinity;
      for (const member of members) {
        const speed = sign * fleet.value(metric, member);
        if (speed < least) [least, node] = [speed, member];
      }
      if (node >= 0) readings.push({ metric, group, node, deviation: fleet.deviation(metric, node) });
    }
  }
  return readings.sort((a, b) => a.deviation - b.deviation);
}

/** @param {Fleet} fleet */
function fleetFigures(fleet) {
  const readings = slowestReadings(fleet);
  if (!readings.length) return make("p", {}, "No speed could be compared. Open a node for its figures.");
  const { metrics, groups } = fleet.data;
  const shown = make("div", {}, histogram(fleet, readings[0].metric, readings[0].group));
  const headings = ["Metric", "Unit", ">Median", ">Spread (%)", ">Limit", ">Slowest", ">From median (%)", "On node"];
  if (groups.length > 1) headings.splice(1, 0, "Group");
  const table = makeTable({ name: "figures", shown: 15 }, headings, readings, ({ metric, group, node, deviation }) => {
    const { centre, spread, limit } = fleet.norm(metric, group);
    const name = make("a", { href: "#" }, metrics[metric].name);
    name.addEventListener("click", (event) => {
      event.preventDefault();
      shown.replaceChildren(histogram(fleet, metric, group));
      shown.scrollIntoView({ block: "nearest" });
    });
    return [
      make("td", { class: "code" }, name),
      ...(groups.length > 1 ? [make("td", {}, groups[group].name)] : []),
      make("td", {}, metrics[metric].unit),
      numberCell(centre),
      numberCell(Number((100 * spread).toFixed(2)), (100 * spread).toFixed(2)),
      numberCell(limit),
      numberCell(fleet.value(metric, node)),
      numberCell(Number((100 * deviation).toFixed(2)), percentText(deviation)),
      make("td", { class: "whole" }, nodeLink(fleet, node)),
    ];
  });
  return make("div", {}, shown, table);
}
