// The embedded figures, added up for a view: { from, to, host }. `host` is a position in `data.hosts`, or -1.

const MERGES = { sum: (a, b) => a + b, min: Math.min, max: Math.max };

async function loadData() {
  const data = JSON.parse(byId("data").textContent);
  if (typeof data !== "string") return data;
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const isWhole = (data, view) => view.from <= data.days.day[0] && view.to >= data.days.day.at(-1);
const ofNoRequests = (data, metric) => (data.whole[metric][0] === null ? null : 0);
const metricsOf = (data, table) => Object.keys(table).filter((name) => Object.hasOwn(data.metrics, name));

// The table's rows that lie in the view, merged into one object for each value of `keyOf(position)`.
function addUp(data, table, view, keyOf) {
  const metrics = metricsOf(data, table).map((name) => [name, table[name], MERGES[data.metrics[name].merge]]);
  const groups = new Map();
  const count = (table.day ?? table.hour).length;
  for (let i = 0; i < count; i++) {
    const day = table.day ? table.day[i] : Math.floor(table.hour[i] / DAY);
    if (day < view.from || day > view.to || (view.host >= 0 && table._host[i] !== view.host)) continue;
    const key = keyOf(i);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = {}));
    for (const [name, values, merge] of metrics) {
      const [soFar, value] = [group[name] ?? null, values[i]]; // null is "not logged", and adds nothing
      group[name] = soFar === null || value === null ? (soFar ?? value) : merge(soFar, value);
    }
  }
  return groups;
}

// The figures that do not add up, by row. They are known only for the whole period.
function wholeFigures(data, source, view) {
  const rows = new Map();
  const table = view.host >= 0 ? source.byHost : source.whole;
  if (!table || !isWhole(data, view)) return rows;
  const metrics = metricsOf(data, table).filter((name) => !data.metrics[name].merge);
  (table[metrics[0]] ?? []).forEach((_, i) => {
    if (view.host >= 0 && table._host[i] !== view.host) return;
    rows.set(table.row ? table.row[i] : 0, Object.fromEntries(metrics.map((name) => [name, table[name][i]])));
  });
  return rows;
}

function totals(data, view) {
  const zeros = Object.fromEntries(metricsOf(data, data.days).map((name) => [name, ofNoRequests(data, name)]));
  return { ...zeros, ...addUp(data, data.days, view, () => 0).get(0), ...wholeFigures(data, data, view).get(0) };
}

// A panel's rows in the view, in the panel's order. The row "other" has no `keys`.
function panelRows(data, panel, view) {
  const whole = wholeFigures(data, panel, view);
  const groups = addUp(data, panel.detail, view, (i) => panel.detail.row[i]);
  return [...groups].map(([row, sums]) => ({ row, keys: panel.keys[row], ...sums, ...whole.get(row) }));
}

const weekday = (day) => (day + 3) % 7; // 0 is Monday

// For each interval: the start of the bucket that holds a time, and a step that lands in the next bucket.
const BUCKETS = {
  hour: { start: (time) => Math.floor(time / 3600) * 3600, step: 3600 },
  day: { start: (time) => Math.floor(time / DAY) * DAY, step: DAY },
  week: { start: (time) => (Math.floor(time / DAY) - weekday(Math.floor(time / DAY))) * DAY, step: 7 * DAY },
  month: { start: (time) => (Math.floor(time / DAY) - new Date(time * 1000).getUTCDate() + 1) * DAY, step: 31 * DAY },
};

// A metric over time, with zeros for the buckets that had no request.
function series(data, view, bucket, metric) {
  const { start, step } = BUCKETS[bucket];
  const table = bucket === "hour" ? data.hours : data.days;
  const groups = addUp(data, table, view, (i) => start(table.hour ? table.hour[i] : table.day[i] * DAY));
  const first = Math.max(view.from * DAY, data.whole.first_seen[0]);
  const last = Math.min((view.to + 1) * DAY - 1, data.whole.last_seen[0]);
  const times = [];
  for (let time = start(first); time <= last; time = start(time + step)) times.push(time);
  return [times, times.map((time) => (groups.has(time) ? groups.get(time)[metric] : 0))];
}

// The two periods to compare: the view and the days before it, or else the view's last days and those before them.
function comparison(data, view) {
  const first = data.days.day[0];
  const before = ({ from, to }) => ({ ...view, from: 2 * from - to - 1, to: from - 1 });
  if (before(view).from >= first) return { now: view, then: before(view), words: "vs previous period" };
  if (!isWhole(data, view)) return null;
  // A day that the log covers only in part would look like a fall or a rise.
  const from = data.whole.first_seen[0] % DAY > 2 * 3600 ? first + 1 : first;
  const to = data.days.day.at(-1) - (data.whole.last_seen[0] % DAY < 22 * 3600 ? 1 : 0);
  const days = Math.min(7, Math.floor((to - from + 1) / 2));
  if (days < 1) return null;
  const now = { ...view, from: to - days + 1, to };
  return { now, then: before(now), words: days > 1 ? `last ${days} days` : "last full day" };
}
