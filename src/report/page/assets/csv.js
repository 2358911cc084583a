/* global make */
/* exported saveCsv */

/**
 * A spreadsheet would run text that starts like a formula.
 * @param {HTMLTableCellElement} cell
 */
function csvField(cell) {
  if (cell.dataset.value !== undefined && cell.dataset.text === undefined) return cell.dataset.value;
  const text = (cell.dataset.text || cell.textContent || "").trim();
  const safe = /^[=+\-@＝＋－＠]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replace(/"/g, '""')}"` : safe;
}

/**
 * @param {string} name
 * @param {HTMLTableRowElement[]} rows The headings first.
 */
function saveCsv(name, rows) {
  const isText = Array.from(rows[0].cells, (heading) => !heading.classList.contains("drawn"));
  const lines = rows.map((row) => Array.from(row.cells).filter((_, column) => isText[column]).map(csvField).join(","));
  // Without the mark, Excel does not read it as UTF-8.
  const address = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  make("a", { href: address, download: `${name.replace(/[^\w.-]+/g, "-")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}
