// Numbers as text, and small searches in lists.

/** @type {(value: number | null | undefined, digits: number, unit?: string) => string} */
export const fixed = (value, digits, unit = "") =>
  value === null || value === undefined ? "" : value.toFixed(digits) + unit;

/** @param {number} share */
export const percent = (share) => (share > 0.99 ? ">99%" : `${Math.floor(100 * share + 1e-6)}%`);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(from: number[], to: number[]) => number} */
export const distance = (from, to) => Math.hypot(...from.map((value, axis) => value - to[axis]));

/**
 * @template [Item=any]
 * @param {Item[]} items
 * @param {(item: any) => number} measure
 * @returns {Item | undefined}
 */
export const least = (items, measure) =>
  items.reduce((best, item) => (measure(item) < measure(best) ? item : best), items[0]);

/**
 * The item `step` places on from `current`, going round; the first or the last if `current` is not among them.
 * @template Item
 * @param {Item[]} items
 * @param {Item} current
 * @param {number} step
 */
export const stepped = (items, current, step) =>
  items.at(items.includes(current) ? (items.indexOf(current) + step) % items.length : Math.min(step, 0));
