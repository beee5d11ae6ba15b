// The source of the offline file's figures: the tables that are embedded in it.

const RELIABLE = 5; // requests, as in metrics/__init__.py
const MOST_MOVERS = 5; // that rose, and that fell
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
    return {
      totals: { ...this.totals(data, view, view), ...wholeFigures(data, data.wholes, scopeOf(data, view)).get(0) },
      series: this.series(data, view, view),
      hours: view.section === "operations" && addUp(data, data.hours, view, (i) => data.hours.hour[i]),
      panels: Object.fromEntries(view.panels.map((panel) => [panel.name, this.rows(view, panel, {})])),
    };
  }

  // `tables` has `days`, `hours` and `so_far`. A period is drawn where the view's is, however much earlier it lies.
  series(tables, view, period) {
    const table = view.bucket === "hour" ? tables.hours : tables.days;
    const bucketOf = (i) => BUCKETS[view.bucket].start((table.hour ? table.hour[i] : table.day[i] * DAY) + (period.shift ?? 0));
    return addUp(this.data, table, { ...(table.hour ? period : wholeDays([period.from, period.to])), host: view.host }, bucketOf);
  }

  totals(tables, view, period) {
    const { data } = this;
    const sums = addUpTo(data, tables.days, tables.so_far, { ...period, host: view.host }, () => 0).get(0) ?? {};
    const metrics = Object.keys(tables.days).filter((name) => Object.hasOwn(data.metrics, name));
    return Object.fromEntries(metrics.map((name) => [name, name in sums ? sums[name] : data.unlogged.includes(name) ? null : 0]));
  }

  // The comparison with the period before. A file of a chosen period has that of its whole in tables of their own.
  before(view) {
    const { data } = this;
    const [from, to] = data.coverage.traffic;
    const periods = comparedPeriods(this.outline, view) ?? (view.from <= from && view.to >= to && data.before);
    if (!periods) return null;
    const { now, then, tables } = periods;
    const ofRows = {};
    for (const panel of view.panels.filter((one) => one.so_far)) {
      const [sums, soFar] = tables ? [tables[panel.name]] : [panel.sums, panel.so_far];
      const found = addUpTo(data, sums, soFar, { ...then, host: view.host }, (i, table) => table._row[i]);
      ofRows[panel.name] = ({ row }) => found.get(row)?.[panel.metrics[0]] ?? 0;
    }
    return {
      now, then, ofRows,
      totals: this.totals(tables ?? data, view, then),
      series: this.series(tables ?? data, view, { ...then, shift: now.from - then.from }),
      movers: ofRows.pages && (tables && view.host < 0 ? moversListing(periods.movers) : this.movers(view, ofRows.pages)),
    };
  }

  movers(view, earlier) {
    const panel = this.data.panels.find(({ name }) => name === "pages");
    const sums = addUp(this.data, panel.sums, view, (i) => panel.sums._row[i]);
    const rows = panel.keys.map((keys, row) => ({ row, keys, figures: { page_views: sums.get(row)?.page_views ?? 0 }, before: earlier({ row }) }));
    const most = (sign) => {
      const amount = (row) => sign * (row.figures.page_views - row.before);
      return rows.filter((row) => amount(row) > 0).sort((a, b) => amount(b) - amount(a) || panel.ties[a.row] - panel.ties[b.row]).slice(0, MOST_MOVERS);
    };
    return moversListing([...most(1), ...most(-1)], panel.sums._row.includes(null) ? "These are among the pages that this file holds, such as each day's top ten." : "");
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
    if (sort && [...panel.by, ...metrics, ...Object.keys(RATIOS)].includes(sort.name)) rows.sort(orderBy(panel, sort));
    const hasMore = !isOpen && rows.length > FIRST_ROWS && `Show all ${NUMBER.format(rows.length)}`;
    return { rows: hasMore ? rows.slice(0, FIRST_ROWS) : rows, other: hasMore ? null : other, hasMore, metrics, note };
  }

  // All rows that the file has for a view, in order, and how many of them are certain to lead.
  ranked(view, panel) {
    const { data } = this;
    const [scope, sums] = [scopeOf(data, view), addUp(data, panel.sums, view, (i) => panel.sums._row[i])];
    panel.keys.forEach(([key], row) => panel.always.includes(key) && !sums.has(row) && sums.set(row, { [panel.lead]: 0 }));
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
    const listed = isPreset ? certain : Math.max(certain, Math.min(ranked.length, FIRST_ROWS));
    for (const row of ranked.slice(certain, listed)) row.isUnsure = true;
    const words = `The figures are exact, but ${certain ? `below the first ${plural(certain, "row")}, ` : ""}a row that this file lacks could rank among these.`;
    return this.cut(ranked, listed, figuresOf(null), metrics, listed > certain ? words : note);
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
  const valueOf = (row) => (panel.by.includes(name) ? row.keys[panel.by.indexOf(name)] : withRates(row.figures)[name]) ?? null;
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
