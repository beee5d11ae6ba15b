// The file's tables, added up for some days and a host. A table is an object of columns.

const MERGES = { sum: (a, b) => a + b, min: Math.min, max: Math.max };

const rowCount = (table) => Object.values(table)[0].length;
const placesWhere = (table, test) => Array.from({ length: rowCount(table) }, (_, place) => place).filter(test);

// The table's rows that lie in the view, merged into one object of figures for each value of `keyOf(place)`.
function addUp(data, table, { from, to, host }, keyOf, groups = new Map()) {
  const metrics = Object.keys(table).filter((name) => Object.hasOwn(data.metrics, name));
  for (let i = 0, count = rowCount(table); i < count; i++) {
    const time = table.day ? table.day[i] * DAY : table.hour[i];
    if (time < from || time >= to || (host >= 0 && table._host[i] !== host)) continue;
    const key = keyOf(i, table);
    if (!groups.has(key)) groups.set(key, {});
    const group = groups.get(key);
    for (const name of metrics) group[name] = merge(data, name, group[name], table[name][i]);
  }
  return groups;
}

// The same for a period that may end within a day. `soFar` has each day up to that time of day.
// Without it, the table itself ends then.
function addUpTo(data, table, soFar, { from, to, host }, keyOf) {
  if (!soFar) return addUp(data, table, { from: midnight(from), to, host }, keyOf);
  const groups = addUp(data, table, { from, to: midnight(to), host }, keyOf);
  return addUp(data, soFar, { from: midnight(to), to, host }, keyOf, groups);
}

// Null is "not logged", and adds nothing.
function merge(data, metric, a = null, b = null) {
  return a === null || b === null ? (a ?? b) : MERGES[data.metrics[metric].merge](a, b);
}

// A view's days as a scope: { first, last, host }. Days at its ends without any request make no difference.
function scopeOf(data, view) {
  const days = data.days.day.filter((day) => day * DAY >= view.from && day * DAY < view.to);
  return { first: days[0], last: days.at(-1), host: view.host };
}

function isScope(data, table, place, scope) {
  const own = scopeOf(data, { from: table.first[place] * DAY, to: (table.last[place] + 1) * DAY });
  return table._host[place] === scope.host && own.first === scope.first && own.last === scope.last;
}

const holdsDays = (table, place, scope) => table.first[place] <= scope.first && table.last[place] >= scope.last;

// The figures that do not add up, by row. They are known only for the presets.
function wholeFigures(data, table, scope) {
  const metrics = Object.keys(table ?? {}).filter((name) => Object.hasOwn(data.metrics, name));
  const places = table ? placesWhere(table, (i) => holdsDays(table, i, scope) && isScope(data, table, i, scope)) : [];
  return new Map(places.map((i) => [table._row ? table._row[i] : 0, Object.fromEntries(metrics.map((name) => [name, table[name][i]]))]));
}

// By row, from histograms, as metrics/latency.py has it.
function percentiles(data, table, view) {
  const histograms = new Map();
  const bars = addUp(data, table, view, (i) => `${table._row[i]} ${table._bucket[i]}`);
  for (const [key, { requests }] of bars) {
    const [row, duration] = key.split(" ").map((text) => JSON.parse(text));
    if (!histograms.has(row)) histograms.set(row, []);
    histograms.get(row).push([duration, requests]);
  }
  const figures = (histogram) => {
    const total = histogram.sort((a, b) => a[0] - b[0]).reduce((sum, [, requests]) => sum + requests, 0);
    const percentile = (percent, soFar = 0) => histogram.find(([, requests]) => (soFar += requests) * 100 >= total * percent)[0];
    return { p50_ms: percentile(50), p95_ms: percentile(95), p99_ms: percentile(99) };
  };
  return new Map([...histograms].map(([row, histogram]) => [row, figures(histogram)]));
}

// How many of a panel's ranked rows are certain to lead. The file lacks some rows, but knows a figure that none of
// them exceeds: that of the last row of a ranking that holds the scope, the sum of those of its days, or that of "other".
function certainRows(data, panel, scope, ranked, other) {
  const { floors } = panel;
  const holding = placesWhere(floors, (i) => holdsDays(floors, i, scope) && [-1, scope.host].includes(floors._host[i]));
  const isDayOfScope = (i) => floors._host[i] < 0 && floors.first[i] === floors.last[i] && floors.first[i] >= scope.first && floors.last[i] <= scope.last;
  const ofDays = new Map(placesWhere(floors, isDayOfScope).map((i) => [floors.first[i], floors.floor[i]]));
  const bound = Math.min(
    other[panel.lead] ?? 0,
    ...holding.map((i) => floors.floor[i]),
    panel.isByDay ? [...ofDays.values()].reduce((sum, floor) => sum + floor, 0) : Infinity,
  );
  const depths = holding.filter((i) => isScope(data, floors, i, scope)).map((i) => floors.depth[i]);
  return Math.max(...depths, ranked.filter((row) => row.figures[panel.lead] > bound).length);
}
