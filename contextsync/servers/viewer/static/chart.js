// Messages by month, stacked by provider or device.

import {element} from "./dom.js?token=TOKEN";

const SERIES = 6;

export function chart(overview, series) {
  const names = Object.keys(overview.stats[`${series}s`]);
  const colour = name => Math.min(names.indexOf(name), SERIES - 1);
  const months = new Map();
  for (const {month} of overview.activity) months.set(month, new Map());
  for (const row of overview.activity) {
    const counts = months.get(row.month);
    counts.set(row[series], (counts.get(row[series]) ?? 0) + row.messages);
  }
  const total = counts => [...counts.values()].reduce((sum, count) => sum + count, 0);
  const shown = lastMonths([...months.keys()].sort()).map(month => [month, months.get(month) ?? new Map()]);
  const tallest = Math.max(1, ...shown.map(([, counts]) => total(counts)));
  const columns = shown.map(([month, counts]) => {
    const parts = [...counts].sort(([a], [b]) => colour(b) - colour(a)).map(([name, count]) => {
      const part = element("i", {className: `series${colour(name)}`});
      part.style.height = `${85 * count / tallest}%`;
      return part;
    });
    const label = `${month}: ${[...counts].map(([name, count]) => `${name} ${count}`).join(", ") || "none"}`;
    const name = new Date(`${month}-15`).toLocaleDateString(undefined, {month: "short"});
    return element("div", {title: label, role: "img", ariaLabel: label},
      element("small", {}, total(counts).toLocaleString(undefined, {notation: "compact"})), parts, element("span", {}, name));
  });
  const legend = names.map(name => element("span", {}, element("i", {className: `series${colour(name)}`}), name));
  return element("figure", {}, element("div", {className: "chart"}, columns), element("figcaption", {}, legend));
}

function lastMonths(known) {
  if (!known.length) return [];
  const [year, month] = known.at(-1).split("-").map(Number);
  return Array.from({length: 12}, (_, at) => new Date(Date.UTC(year, month - 12 + at)).toISOString().slice(0, 7));
}
