/* global make, byId, equipTables, searchTable, Fleet, heatMap, fleetFigures, findingsTable, showNode */

/** @param {HTMLElement} view */
function fillNavigation(view) {
  const bar = document.querySelector("nav");
  for (const old of bar?.querySelectorAll("button") || []) old.remove();
  for (const heading of view.querySelectorAll(":scope > section > h2, .own > h2")) {
    const button = make("button", {}, heading.textContent || "");
    button.addEventListener("click", () => heading.scrollIntoView());
    bar?.append(button);
  }
}

/**
 * A cell of a map of parts opens into that part's metrics of that benchmark.
 * @param {Event} event
 */
function openPart({ target }) {
  if (!(target instanceof HTMLTableCellElement) || !target.matches(".parts .cell")) return;
  const key = target.parentElement?.querySelector("td")?.dataset.key;
  const part = target.closest("table")?.rows[0].cells[target.cellIndex].textContent || "";
  const metrics = target.closest(".own, main")?.querySelector("[data-name=metrics]") || null;
  searchTable(metrics, `${key} ${/^(GPU|rank) \d+$/.test(part) ? part : ""}`.trim());
}

/** @param {Fleet} fleet */
function startFleet(fleet) {
  const [overview, view] = [byId("overview"), byId("node")];
  byId("heat-map").replaceChildren(heatMap(fleet));
  byId("fleet-figures").replaceChildren(fleetFigures(fleet));
  byId("fleet-findings").replaceChildren(findingsTable(fleet));
  for (const name of overview.querySelectorAll("[data-node-name]")) {
    const place = fleet.placeOf.get(name.textContent || "");
    if (place !== undefined) name.replaceChildren(make("a", { href: `#node=${place}` }, name.textContent || ""));
  }

  let overviewTop = 0;
  const follow = () => {
    const asked = new URLSearchParams(location.hash.slice(1));
    const place = Number(asked.get("node") ?? NaN);
    const isNode = place in fleet.data.nodes;
    if (!overview.hidden) overviewTop = scrollY;
    overview.hidden = isNode;
    view.hidden = !isNode;
    if (isNode) showNode(view, fleet, place, fleet.data.keys[Number(asked.get("key") ?? NaN)]);
    scrollTo(0, isNode ? 0 : overviewTop);
    fillNavigation(isNode ? view : overview);
  };
  addEventListener("hashchange", follow);
  follow();
}

// Only then have all the scripts been read, whatever their order.
addEventListener("DOMContentLoaded", () => {
  equipTables(byId("overview"));
  fillNavigation(byId("overview"));
  addEventListener("click", openPart);
  if (document.getElementById("fleet-data")) startFleet(new Fleet());
});
