// The source of the offline file's figures: the tables that are embedded in it.

const RELIABLE = 5; // requests, as in metrics/__init__.py
const OF_CLIENTS = ["visitors", "visits", "set_aside"]; // one client counts in several rows

class Source {
  constructor(data) {
    this.data = data;
    const hasPageViews = data.days?.page_views.some(Boolean);
    this.outline = { hosts: [], ...data, hasPageViews, isLive: false };
  }

  start(show) {
    return show(false);
  }

  figures(view) {
    const { data } = this;
    const listings = data.panels.map((panel) => [panel.name, this.rows(view, panel, {})]);
    const table = view.bucket === "hour" ? data.hours : data.days;
    const valuesOf = (groups, metric) => new Map([...groups].map(([time, figures]) => [time, figures[metric]]));
    const bucketOf = (i) => BUCKETS[view.bucket].start(table.hour ? table.hour[i] : table.day[i] * DAY);
    return {
      totals: { ...this.totals(view, view), ...wholeFigures(data, data.wholes, scopeOf(data, view)).get(0) },
      series: (metric) => valuesOf(addUp(data, table, view, bucketOf), metric),
      hours: valuesOf(addUp(data, data.hours, view, (i) => data.hours.hour[i]), "requests"),
      panels: Object.fromEntries(listings),
    };
  }

  // A period may end within a day, at the time of day at which the log ends.
  totals(view, { from, to }) {
    const { data } = this;
    const sums = (table, period) => addUp(data, table, { ...period, host: view.host }, () => 0).get(0) ?? {};
    const [days, rest] = [sums(data.days, { from, to: midnight(to) }), sums(data.so_far, { from: midnight(to), to })];
    const metrics = Object.keys(data.days).filter((name) => Object.hasOwn(data.metrics, name));
    const total = (name) => (name in days || name in rest ? merge(data, name, days[name], rest[name]) : data.unlogged.includes(name) ? null : 0);
    return Object.fromEntries(metrics.map((name) => [name, total(name)]));
  }

  // A file of a chosen period has the totals of the one before, to compare its whole with.
  beforeWhole(view) {
    const [from, to] = this.data.coverage.traffic;
    return view.host < 0 && view.from <= from && view.to >= to ? this.data.before : null;
  }

  incidents() {
    return this.data.incidents;
  }

  // A listing, or null if the view has no rows.
  rows(view, panel, { search, sort, isOpen }) {
    const found = this.ranked(view, panel);
    if (!found) return null;
    const { ranked, certain, metrics } = found;
    let { other, note } = found;
    let rows = ranked.slice(0, certain);
    if (search) {
      const words = search.toLowerCase().split(/\s+/);
      const text = (row) => withoutBadges(panel.by).map((column, index) => keyText(column, row.keys[index], this.outline)).join(" ").toLowerCase();
      rows = ranked.filter((row) => words.every((word) => text(row).includes(word)));
      [other, note] = [null, `A search covers only the top rows that this file holds${other ? "" : ", which here are all"}.`];
    } else if (sort && other) {
      note = `Only the top rows are sorted. ${note}`;
    }
    if (sort && [...panel.by, ...metrics].includes(sort.name)) rows.sort(orderBy(panel, sort));
    const hasMore = !isOpen && rows.length > FIRST_ROWS && `Show all ${NUMBER.format(rows.length)}`;
    return { rows: hasMore ? rows.slice(0, FIRST_ROWS) : rows, other: hasMore ? null : other, hasMore, metrics, note };
  }

  // All rows that the file has for a view, in order, and how many of them are certain to lead.
  ranked(view, panel) {
    const { data } = this;
    const [scope, sums] = [scopeOf(data, view), addUp(data, panel.sums, view, (i) => panel.sums._row[i])];
    if (!sums.size) return null;
    const { wholes, note } = this.wholes(view, panel, scope);
    const figuresOf = (row) => ({ ...sums.get(row), ...wholes.get(row) });
    const metrics = panel.metrics.filter((name) => data.metrics[name].merge || wholes.size);
    const leads = (row) => [panel.lead === "_reliable" ? Number(row.figures.requests >= RELIABLE) : row.figures[panel.lead], row.figures[panel.metrics[0]]];
    const ranked = [...sums.keys()].filter((row) => row !== null).map((row) => ({ row, keys: panel.keys[row], figures: figuresOf(row) }));
    ranked.sort((a, b) => leads(b).reduce((order, lead, index) => order || (lead ?? -1) - (leads(a)[index] ?? -1), 0) || panel.ties[a.row] - panel.ties[b.row]);
    if (!sums.has(null)) return { ranked, certain: ranked.length, other: null, metrics, note };

    const isPreset = wholeFigures(data, data.wholes, scope).size > 0;
    if (!data.metrics[panel.lead].merge) {
      const exact = placesWhere(panel.floors, (i) => isScope(data, panel.floors, i, scope)).map((i) => panel.floors.depth[i]);
      const words = isPreset ? note : `${note} Only routes that are slow in a preset period are listed, so this range may have slower ones.`;
      return this.cut(ranked, exact[0] ?? ranked.length, figuresOf(null), metrics, words);
    }
    const certain = certainRows(data, panel, scope, ranked, figuresOf(null));
    const words = certain ? "Rows are shown only as far as their ranking is certain for this range." : "No row is certain to lead in this range.";
    return this.cut(ranked, certain, figuresOf(null), metrics, isPreset ? note : `${words} Each preset has an exact top ten, and the live dashboard has one for any range.`);
  }

  // The rows past the certain ones join "other", in the figures that add up over rows.
  cut(ranked, certain, rest, metrics, note) {
    const { data } = this;
    const joined = (name) => {
      if (certain >= ranked.length) return rest[name];
      if (!data.metrics[name].merge || OF_CLIENTS.includes(name)) return undefined;
      return ranked.slice(certain).reduce((sum, row) => merge(data, name, sum, row.figures[name]), rest[name]);
    };
    return { ranked, certain, other: Object.fromEntries(metrics.map((name) => [name, joined(name)])), metrics, note };
  }

  wholes(view, panel, scope) {
    const { data } = this;
    const wholes = wholeFigures(data, panel.wholes, scope);
    if (wholes.size || !panel.metrics.includes("p95_ms")) return { wholes, note: "" };
    if (panel.durations) return { wholes: percentiles(data, panel.durations, view), note: "" };
    const everything = scopeOf(data, { from: -Infinity, to: Infinity, host: view.host });
    return { wholes: wholeFigures(data, panel.wholes, everything), note: "The durations are those of the whole period." };
  }

  canOpen(panel, { row }) {
    return Boolean(panel.opened?._row.includes(row));
  }

  opened(view, panel, { row }) {
    const table = panel.opened;
    const rows = placesWhere(table, (i) => table._row[i] === row).map((i) => ({
      keys: panel.opens_to.map((name) => table[name][i]),
      figures: { requests: table.requests[i] },
    }));
    const [from, to] = this.data.coverage.everything;
    return { rows, note: view.host >= 0 || view.from > from || view.to < to ? ", in the whole log" : "" };
  }
}

// Rows without a value come last.
function orderBy(panel, { name, descending }) {
  const valueOf = (row) => (panel.by.includes(name) ? row.keys[panel.by.indexOf(name)] : row.figures[name]) ?? null;
  const isAddress = ["ip", "peer_ip", "network"].includes(name);
  const compare = (a, b) => (typeof a === "number" ? a - b : isAddress ? compareAddresses(a, b) : String(a).localeCompare(b));
  return (first, second) => {
    const [a, b] = [valueOf(first), valueOf(second)];
    return a === null || b === null ? (a === null) - (b === null) : compare(a, b) * (descending ? -1 : 1);
  };
}

// IPv4 by number, then IPv6 by number, then names.
function compareAddresses(...addresses) {
  const [a, b] = addresses.map((text) => {
    const address = text.split("/")[0];
    if (/^[\d.]+$/.test(address)) return `0${address.split(".").map((part) => part.padStart(3, "0")).join("")}`;
    if (!address.includes(":")) return `2${address}`;
    const [head, tail] = `${address}::`.split("::").map((half) => half.split(":").map((part) => part.padStart(4, "0")).join(""));
    return `1${head.padEnd(32 - tail.length, "0")}${tail}`;
  });
  return a < b ? -1 : Number(a > b);
}
