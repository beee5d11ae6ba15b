// The source of the live page's figures: the server. It is polled, which any proxy passes on.

const [POLL, RETRY, PATIENCE] = [300, 1000, 10000]; // milliseconds
const [MORE_ROWS, MOST_ROWS] = [100, 10000];
const STALE = 5 * MINUTE;
const BEHIND = 3; // seconds
const SLOW_REFRESH = 20; // seconds, for which a comparison and the incidents stand

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// A table by minute, hour or day as each bucket's figures. Null is "not logged", and adds nothing.
function seriesOf({ minute, hour, day, ...figures }, bucket, shift = 0) {
  const buckets = new Map();
  (minute ?? hour ?? day.map((number) => number * DAY)).forEach((time, i) => {
    const start = BUCKETS[bucket].start(time + shift);
    const sums = buckets.get(start) ?? buckets.set(start, {}).get(start);
    for (const [name, values] of Object.entries(figures)) sums[name] = values[i] === null ? (sums[name] ?? null) : (sums[name] ?? 0) + values[i];
  });
  return buckets;
}

// The figures that a view shows, as the server takes them.
function wantedBy({ metrics }, view, figures) {
  return {
    totals: figures.flatMap((name) => (name in metrics ? [name] : partsOf(name))).join(),
    by: BUCKETS[view.bucket].step < DAY ? view.bucket : "day",
    series: partsOf(view.metric).join(),
    panels: [...view.panels.map(({ name }) => name), ...(view.section === "operations" ? ["heat_map"] : [])].join(),
  };
}

class Source {
  constructor(data) {
    this.outline = { ...data, hosts: [], notices: [], lacks: [], isLive: true };
    Object.assign(this, { status: {}, slow: new Map(), chooser: rowChooser, requests: new RequestList(this) });
    wireFilterForm(data.columns, (column) => [...(data.values[column] ?? []), ...(this.suggestions?.(column) ?? [])]);
    addEventListener("keydown", (event) => {
      if (event.key !== "Escape") return;
      if (byId("filter-form").contains(document.activeElement)) byId("add-filter").focus();
      byId("filter-form").hidden = byId("explanation").hidden = true;
    });
    byId("why").onclick = () => this.explain(readView(this.outline));
  }

  // Shows the figures whenever they have changed. An update that takes long is followed by a longer pause.
  async start(show) {
    for (let shown = null; ; ) {
      const started = performance.now();
      const status = document.hidden && shown ? null : await this.fetchStatus();
      const state = status && `${status.version} ${status.now}`;
      const isDue = state !== shown || this.lacksView; // a click may have found no server
      if (state && isDue && (await show(shown !== null && !this.lacksView))) [shown, this.updated] = [state, new Date()];
      if (state && state === shown) this.updated = new Date();
      await pause(status ? Math.max(POLL - (performance.now() - started), (performance.now() - started) / 3) : document.hidden ? POLL : RETRY);
    }
  }

  async fetchStatus() {
    const status = await this.get("status", [["version", this.status.version ?? ""]], AbortSignal.timeout(PATIENCE));
    if (!status) return null;
    this.status = { ...this.status, ...status };
    const { outline, problems, now, recent, about } = this.status;
    Object.assign(this.outline, outline, { now, recent, notices: [...outline.notices, ...problems] });
    if (status.about) showAbout(about);
    this.showState(...this.state());
    return status;
  }

  state() {
    const { behind, hasEnded, now, outline } = this.status;
    if (behind > BEHIND) return ["stale", `Stale: ${Math.round(behind)} s behind`];
    if (!outline.coverage) return ["stale", "Waiting for the first request"];
    const last = outline.coverage.end - 1;
    const since = dayOf(last) === dayOf(now) ? timeOfDay(last) : `${longDay(last)} ${timeOfDay(last)}`;
    if (hasEnded) return ["stale", `Not live: the input ends at ${since}`];
    return now - last > STALE + MINUTE ? ["stale", `No request since ${since}`] : ["live", "Live"];
  }

  showState(kind, text) {
    byId("state").className = kind;
    patch(byId("state"), text);
    document.body.classList.toggle("lost", kind === "lost");
  }

  // The server's answer, or null. A question that it refuses goes to `refused`.
  async get(name, parameters, signal, refused = showRefusal) {
    let reason = "Lost the server.";
    try {
      const response = await fetch(`api/${name}?${new URLSearchParams(parameters)}`, { signal });
      if (response.ok) return await response.json();
      if (response.status === 400) return refused((await response.json()).error) ?? null;
      if (response.status === 414) return refused("these filters are too long.") ?? null;
      if (response.status === 401) reason = "Lost the server: it has a new token. Open the URL that it printed.";
    } catch {
      // which is what `reason` says
    }
    this.showState("lost", reason + (this.updated ? ` The figures are stale, from ${this.updated.toLocaleTimeString("en-GB")}.` : ""));
    return null;
  }

  ask(name, { since, until, filters }, more = {}, refused = undefined) {
    return this.get(name, [...Object.entries({ since, until, ...more }).filter(([, value]) => value || value === ""), ...filters], undefined, refused);
  }

  // An answer that new lines need not renew at once.
  remembered(name, key, ask) {
    const known = this.slow.get(name);
    if (known?.key !== key || performance.now() - known.time > 1000 * SLOW_REFRESH) {
      const answer = ask();
      this.slow.set(name, { key, time: performance.now(), answer });
      answer.then((found) => found || this.slow.delete(name));
    }
    return this.slow.get(name).answer;
  }

  async figures(view, isUpdate) {
    showChips(this.outline, view.filters);
    if (!isUpdate) {
      byId("explanation").hidden = true;
      byId("timeline").close();
    }
    let refusal = null;
    const found = await this.ask("view", view, wantedBy(this.outline, view, [...view.tiles, ...view.facts]), (error) => void (refusal = error));
    if (!found && !refusal && !isUpdate) this.lacksView = true;
    if (!found && !refusal) return null;
    this.lacksView = false;
    showRefusal(refusal);
    document.body.classList.toggle("refused", !found);
    if (!found) return null;
    const panels = this.outline.panels.filter(({ name }) => name in found.panels);
    this.suggestions = (column) =>
      panels.flatMap(({ name, by }) => (by.includes(column) ? found.panels[name].map((row) => row.keys[by.indexOf(column)]) : []));
    return {
      command: found.command,
      totals: found.totals,
      series: seriesOf(found.series, view.bucket),
      hours: found.hours && seriesOf(found.hours, "hour"),
      panels: Object.fromEntries(panels.map((panel) => [panel.name, listingOf(panel, found.panels[panel.name], FIRST_ROWS)])),
    };
  }

  // What the live page has beside the file's parts.
  async showMore(view, { command }, isUpdate) {
    showCommand(command, isUpdate);
    if (view.section === "requests") await this.requests.show(view, isUpdate);
    const { coverage, now } = this.outline;
    const recent = readPeriod(this.outline, new URLSearchParams({ from: "now" }));
    const totals = coverage.end > now - 30 * MINUTE ? await this.ask("totals", { ...recent, filters: view.filters }) : { visitors: 0, requests: 0 };
    if (!totals) return;
    const isOfPeople = view.section === "overview" && totals.visitors !== null;
    const count = isOfPeople ? plural(totals.visitors, "visitor") : plural(totals.requests, "request");
    const click = () => change({ from: "now", to: null, by: null });
    patch(byId("now"), button({ class: "link", click }, `${count} in the last 30 minutes`));
  }

  // The comparison with the period before, if the log covers that.
  before(view) {
    const { now, then } = comparedPeriods(this.outline, view) ?? {};
    if (!then) return null;
    const wanted = wantedBy(this.outline, view, view.tiles);
    return this.remembered("before", JSON.stringify([then.from, view.to, view.filters, wanted]), async () => {
      const found = await this.ask("before", view, { ...wanted, start: isoTime(then.from), end: isoTime(then.to) });
      if (!found) return null;
      const ofRows = Object.entries(found.panels ?? {}).map(([name, rows]) => {
        const figures = new Map(rows.map((row) => [idOf(row), row.figures[`${view.panels.find((one) => one.name === name).metrics[0]}_before`]]));
        return [name, (row) => figures.get(idOf(row))];
      });
      const series = seriesOf(found.series, view.bucket, now.from - then.from);
      return { now, then, totals: found.totals, series, ofRows: Object.fromEntries(ofRows), movers: moversListing(found.movers ?? []) };
    });
  }

  async incidents() {
    return (await this.remembered("incidents", "", () => this.get("incidents", []))) ?? [];
  }

  async explain(view) {
    const say = (...children) => patch(byId("explanation"), element("h2", {}, `Why? ${span(view)}`), ...children);
    const refused = (error) => say(element("p", {}, `Not explained: ${error} Drag on the chart to choose a period.`));
    byId("explanation").hidden = false;
    say(element("p", {}, "Looking…"));
    const found = await this.ask("why", { since: isoTime(view.from), until: isoTime(view.to), filters: view.filters }, {}, refused);
    if (found) say(element("ol", {}, ...found.map((one) => incidentItem(one, true))));
  }

  async rows(view, panel, { search, sort, isOpen, isExport }) {
    const count = isExport ? MOST_ROWS - 1 : isOpen ? MORE_ROWS : FIRST_ROWS;
    const rows = await this.ask("rows", view, { panel: panel.name, search, sort: sort?.name, rising: sort && !sort.descending, limit: count + 1 });
    const note = rows?.length > count && isOpen ? `These are the first ${count}. A search looks through all values.` : "";
    return rows && { ...listingOf(panel, rows, count), note };
  }

  canOpen(panel) {
    return panel.opens_to.length > 0;
  }

  async opened(view, panel, row) {
    const own = panel.by.map((column, index) => [`is.${column}`, asParameter(row.values[index])]);
    const filters = [...view.filters.filter(([name]) => !own.some((one) => one[0] === name)), ...own];
    const rows = await this.ask("opened", { ...view, filters }, { panel: panel.name });
    return rows && { rows };
  }
}

const listingOf = (panel, rows, count) => ({ rows: rows.slice(0, count), hasMore: rows.length > count && "Show more", metrics: panel.metrics });

function showRefusal(error) {
  byId("refusal").hidden = !error;
  patch(byId("refusal"), error ? `This view cannot be shown: ${inert(error)}` : "");
}

function showAbout(about) {
  const lines = ["read", "kept", "rejected", "ignored"].map((name) => `${NUMBER.format(about[`lines_${name}`])} ${name}`);
  const more = about.inputs.length > 30 ? ` and ${about.inputs.length - 30} more` : "";
  const texts = { lines: lines.join(", "), inputs: about.inputs.slice(0, 30).join(", ") + more, formats: about.formats.join(", "), zone: about.zone };
  for (const node of document.querySelectorAll("[data-about]")) draw(node, true, inert(texts[node.dataset.about]));
}
