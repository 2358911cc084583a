/* exported valueReader */

/** @typedef {{masks: string[], metrics: number[][], others: Record<string, string>}} ValueIndex */

/**
 * @param {string} letters
 * @param {number} at
 */
function digitAt(letters, at) {
  return letters.charCodeAt(at) - "?".charCodeAt(0);
}

/**
 * For each node, its place among those that the mask has, or -1.
 * @param {string} mask
 */
function placesIn(mask) {
  let next = 0;
  const has = (/** @type {number} */ node) => (digitAt(mask, Math.floor(node / 6)) >> node % 6) & 1;
  return new Int32Array(6 * mask.length).map((_, node) => (has(node) ? next++ : -1));
}

/**
 * Reads what packed_values.hpp describes. A missing value is NaN.
 * @param {string} letters
 * @param {ValueIndex} index
 * @returns {(metric: number, node: number) => number}
 */
function valueReader(letters, { masks, metrics, others }) {
  const places = masks.map(placesIn);
  // Powers of ten from 1 up are exact, so a value is the number that its four digits spell.
  const powers = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));
  return (metric, node) => {
    const rank = places[metrics[metric][1]][node];
    if (rank < 0) return NaN;
    const at = 3 * (metrics[metric][0] + rank);
    const code = (digitAt(letters, at) << 12) | (digitAt(letters, at + 1) << 6) | digitAt(letters, at + 2);
    if (code < 2) return code === 1 ? 0 : Number(others[at / 3]);
    const digits = 1000 + ((code - 2) % 9000);
    const exponent = Math.floor((code - 2) / 9000) - 15;
    return exponent < 0 ? digits / powers[-exponent] : digits * powers[exponent];
  };
}
