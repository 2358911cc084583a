/* global make, numberCell, statusCell, makeTable, naturalOrder, STATUSES, shadeOf, percentText, nodeLink */
/* exported heatMap */

/**
 * Every node at a glance, by name, so that a bad rack stands out.
 * @param {Fleet} fleet
 */
function nodeTiles(fleet) {
  const { nodes, order } = fleet.data;
  const tiles = make("div", { class: "tiles" });
  for (const place of [...order].sort((a, b) => naturalOrder.compare(nodes[a].name, nodes[b].name))) {
    const status = STATUSES[nodes[place].status];
    const title = `${nodes[place].name}: ${status}`;
    tiles.append(make("a", { class: status, href: `#node=${place}`, title, tabindex: "-1" }));
  }
  return tiles;
}

/**
 * @param {FleetNode} node
 * @param {number} key
 */
function heatCell(node, key) {
  const status = STATUSES[node.statuses[key]];
  const permille = node.permille[key] ?? NaN;
  const text = percentText(permille / 1000) || (status === "unchecked" ? "–" : status);
  const cell = numberCell(permille / 10, text, `cell ${status} ${status === "pass" ? shadeOf(permille / 1000) : ""}`);
  if (status === "pass") return cell;
  cell.title = status === "unchecked" ? "not judged" : status;
  cell.dataset.text = Number.isNaN(permille) ? status : `${status} ${permille / 10}`;
  // A benchmark that failed or is missing is worse than any slow one.
  if (Number.isNaN(permille) && status !== "unchecked") cell.dataset.order = "-1000";
  return cell;
}

/** @param {Fleet} fleet */
function heatMap(fleet) {
  const { nodes, order, keys, groups } = fleet.data;
  const hasGroups = groups.length > 1;
  const headings = ["Node", "Status", ...(hasGroups ? ["Group"] : []), ...keys.map((key) => `>${key}`)];
  const unwell = nodes.filter((node) => node.status >= STATUSES.indexOf("warn")).length;
  const shown = Math.min(Math.max(unwell + 5, 25), 100);
  const table = makeTable({ name: "nodes", shown, style: "map heat" }, headings, order, (place) => [
    make("td", { "data-node": String(place) }, nodeLink(fleet, place)),
    statusCell(STATUSES[nodes[place].status]),
    ...(hasGroups ? [make("td", {}, groups[nodes[place].group].name)] : []),
    ...keys.map((_, key) => heatCell(nodes[place], key)),
  ]);
  table.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLTableCellElement) || !target.classList.contains("cell")) return;
    const place = target.parentElement?.querySelector("td")?.dataset.node;
    location.hash = `node=${place}&key=${target.cellIndex - (headings.length - keys.length)}`;
  });
  return make("div", {}, nodeTiles(fleet), table);
}
