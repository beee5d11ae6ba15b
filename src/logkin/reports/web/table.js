// A panel as a table that sorts, searches, opens its rows and exports.
//
// A source gives it a listing: { rows, other, hasMore, metrics, note }. A row is { keys, figures }.

const FIRST_ROWS = 10;
const NARROW_KEYS = ["status", "method", "bot_kind", "assistant"];
const HEADS = { before: "Change", set_aside: "Bots", conversion_rate: "Rate" }; // shorter than their labels
// Keys that get no column. Some of their values show as a badge on the row.
const BADGES = {
  is_proxy: { true: ["proxy", "Many clients share it. Do not block it."] },
  is_verified: { true: ["verified", "It came from its operator's networks."], false: ["fake", "It came from outside its operator's networks."] },
  referrer_path: {},
};

const withoutBadges = (columns) => columns.filter((name, index) => !(index && Object.hasOwn(BADGES, name)));
const badges = (columns, keys) =>
  columns.flatMap((column, index) => {
    const [name, title] = (index && Object.hasOwn(BADGES, column) && BADGES[column][keys[index]]) || [];
    return name ? [element("span", { class: `badge ${name}`, title }, name)] : [];
  });

// A row's figures with its rates. Those of a goal are of all visits.
function withRates(figures, totals = {}) {
  const all = { ...figures, visits: figures.entries ?? totals.visits };
  const rates = ["bounce_rate", "conversion_rate"].filter((name) => figures[RATIOS[name][0]] !== undefined);
  return { ...figures, ...Object.fromEntries(rates.map((name) => [name, figureOf(name, all)])) };
}

let tableCount = 0;

class PanelTable {
  constructor(source, panel) {
    Object.assign(this, { source, panel, sort: null, isOpen: false, opened: new Map(), turn: 0 });
    this.columns = withoutBadges(panel.by);
    this.search = element("input", {
      type: "search", placeholder: "Search", maxlength: 200, "aria-label": `Search ${panel.title}`, input: () => this.refresh(),
    });
    this.table = element("table", { "aria-label": panel.title });
    this.keys = new ArrowKeys(this.table);
    this.caveat = element("p", { class: "note caveat", role: "status" });
    this.more = button({ class: "link", click: () => this.toggle() });
    const save = button({ class: "save", "aria-label": `Export ${panel.title} as CSV`, click: () => this.save() }, "CSV");
    this.node = element(
      "div", { id: `panel-${++tableCount}`, class: "panel", role: "tabpanel", "aria-label": panel.title, "data-panel": panel.name, hidden: "" },
      element("h3", {}, panel.title),
      panel.note ? element("p", { class: "note" }, panel.note) : null,
      this.table, this.caveat,
      panel !== MOVERS && element("div", { class: "panel-foot" }, this.more, this.search, save),
    );
  }

  get choices() {
    return { search: this.search.value.trim(), sort: this.sort, isOpen: this.isOpen };
  }

  // `figures.panels` has its listing without its own choices, unless the view has no rows.
  async show(view, figures, before, isUpdate) {
    const first = this.panel === MOVERS ? before?.movers : figures.panels[this.panel.name];
    Object.assign(this, { view, figures, before, first });
    if (!isUpdate) this.opened.clear();
    this.node.hidden = !first && !(isUpdate && this.node.contains(document.activeElement));
    await this.refresh(isUpdate);
  }

  async refresh(isUpdate = false) {
    const [turn, { search, sort, isOpen }] = [++this.turn, this.choices];
    if (!this.first) return this.draw({ rows: [], metrics: this.panel.metrics }, isUpdate);
    const listing = search || sort || isOpen ? await this.source.rows(this.view, this.panel, this.choices) : this.first;
    for (const row of listing?.rows ?? []) {
      if (this.opened.has(idOf(row))) this.opened.set(idOf(row), await this.source.opened(this.view, this.panel, row));
    }
    if (listing && turn === this.turn) this.draw(listing, isUpdate);
  }

  async toggle() {
    this.isOpen = !this.isOpen;
    await this.refresh();
    if (!this.isOpen) this.node.scrollIntoView({ block: "nearest" });
  }

  toggleRow(row) {
    if (!this.opened.delete(idOf(row))) this.opened.set(idOf(row), null);
    this.refresh();
  }

  sortBy(name) {
    this.sort = { name, descending: this.sort?.name === name ? !this.sort.descending : !this.columns.includes(name) };
    this.refresh();
  }

  async save() {
    const listing = await this.source.rows(this.view, this.panel, { ...this.choices, isOpen: true, isExport: true });
    if (listing) saveCsv(this.source.outline, this.view, this.panel, this.completed(listing), this.choices.search);
  }

  // A listing with what the page works out: rates, the earlier period's figure, and the visits that an AI sent.
  completed(listing) {
    const { panel, figures } = this;
    const earlier = panel === MOVERS ? (row) => row.before : this.before?.ofRows[panel.name];
    const sent = new Map(figures.panels[panel.beside]?.rows.map((row) => [row.keys[0], row.figures.entries]));
    const visitsSent = (assistant) => (assistant === null ? undefined : (sent.get(assistant) ?? 0));
    const complete = (row) => ({
      ...row, figures: { ...withRates(row.figures, figures.totals), before: earlier?.(row), visits_sent: visitsSent(row.keys.at(-1)) },
    });
    const metrics = listing.metrics.flatMap((name, index) =>
      [name, !index && earlier && "before", name === "bounces" && "bounce_rate", name === "conversions" && "conversion_rate"].filter(Boolean),
    );
    const other = listing.other && withRates(listing.other);
    return { ...listing, rows: listing.rows.map(complete), other, metrics: panel.beside ? [...metrics, "visits_sent"] : metrics };
  }

  draw(listing, isUpdate) {
    const { rows, other, hasMore, metrics, note } = this.completed(listing);
    this.metrics = metrics.filter((name) => name !== "bounces");
    const largest = rows.reduce((most, row) => Math.max(most, row.figures[metrics[0]] ?? 0), 0);
    const body = rows.flatMap((row) => [this.line(row, largest), ...this.openedLines(row)]);
    if (other) {
      body.push(element("tr", { class: "other" }, element("td", { class: "key", colspan: this.columns.length }, "Other"), ...this.cells(other)));
    }
    if (!body.length && (!note || this.choices.search)) body.push(element("tr", {}, element("td", { colspan: 9, class: "note" }, "Nothing matches.")));
    const heads = [...this.columns, ...this.metrics].map((name) => this.head(name));
    if (this.source.chooser) heads.push(element("th", { scope: "col", class: "actions" }, element("span", { class: "unseen" }, "Exclude")));
    draw(this.table, isUpdate, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...body));
    this.table.classList.toggle("stacks", this.columns.length + this.metrics.length > 3);
    this.keys.update();
    const caveat = [this.choices.search && `Rows that match “${inert(this.choices.search)}”.`, note].filter(Boolean).join(" ");
    patch(this.caveat, caveat);
    this.caveat.hidden = !caveat;
    this.more.hidden = !hasMore && !this.isOpen;
    patch(this.more, this.isOpen ? "Show fewer" : hasMore || "");
    this.node.classList.toggle("open", this.isOpen);
    this.node.classList.toggle("cut", Boolean(hasMore));
  }

  classOf(name) {
    if (!this.columns.includes(name)) return `number${name === this.metrics[0] ? "" : " minor"}${name.endsWith("_seen") ? " time" : ""}`;
    return NARROW_KEYS.includes(name) && this.columns.length > 1 ? "tag" : "key";
  }

  head(name) {
    const { panel, sort, source } = this;
    const sorts = panel !== MOVERS && (panel.by.includes(name) || panel.metrics.includes(name) || (name in RATIOS && panel.metrics.includes("entries")));
    const text = Object.hasOwn(HEADS, name) ? HEADS[name] : label(name);
    const attributes = { scope: "col", class: this.classOf(name) + (text.length > 10 ? " long" : "") };
    if (!sorts) return element("th", attributes, text);
    const sorted = sort?.name === name && (sort.descending ? "descending" : "ascending");
    const title = !this.columns.includes(name) && meaningOf(source.outline, name);
    return element("th", { ...attributes, "aria-sort": sorted }, button({ title, click: () => this.sortBy(name) }, text));
  }

  cells(figures) {
    const [first] = this.metrics;
    return this.metrics.map((name) => {
      const attributes = { class: this.classOf(name), "data-metric": name, "data-value": Number.isNaN(figures[name]) ? null : figures[name] };
      if (name !== "before") return element("td", attributes, figure(name, figures[name]));
      const title = figures.before !== undefined && `${figure(first, figures.before)} in ${span(this.before.then)}`;
      return element("td", { ...attributes, title }, changeMark(first, figures[first], figures.before, this.panel === MOVERS));
    });
  }

  line(row, largest) {
    const { panel, source } = this;
    const texts = this.columns.map((column, index) => keyText(column, row.keys[index], source.outline));
    const main = this.columns.findIndex((column) => this.classOf(column) === "key");
    const choose = source.chooser?.(panel, row, this.columns, main);
    const keys = this.columns.map((column, index) => {
      const ofStatus = column === "status" ? ` status-${texts[index][0]}` : "";
      const text = index === main ? rowName(texts[index], choose) : element("bdi", {}, texts[index]);
      return element("td", { class: this.classOf(column) + ofStatus, title: texts[index] }, text);
    });
    keys[0].append(...badges(panel.by, row.keys));
    const open = source.canOpen(panel, row) && (() => this.toggleRow(row));
    if (open) {
      const name = `Top ${openedNoun(panel)} of ${texts[main]}`;
      keys[main].prepend(iconButton("opener", name, open, { "aria-expanded": String(this.opened.has(idOf(row))) }));
    }
    const exclude = choose && element("td", { class: "actions" }, iconButton("exclude", `Exclude ${texts[main]}`, choose.exclude));
    const share = `${(100 * (row.figures[this.metrics[0]] ?? 0)) / (largest || 1)}%`;
    const attributes = { class: row.isUnsure && "unsure", style: { "--share": share } };
    return clickableLine(attributes, choose?.keep ?? open, ...keys, ...this.cells(row.figures), exclude);
  }

  openedLines(row) {
    const { panel, source } = this;
    const found = this.opened.get(idOf(row));
    if (!found) return [];
    const line = (click, name, number, marks = []) => {
      const cells = [element("span", {}, name, ...marks), element("span", { class: "number" }, number)];
      return clickableLine({ class: "opened" }, click, element("td", { colspan: 9 }, element("div", {}, ...cells)));
    };
    const lines = found.rows.map((one) => {
      const columns = withoutBadges(panel.opens_to);
      const text = columns.map((column, index) => keyText(column, one.keys[index], source.outline)).join(" ");
      const choose = source.chooser?.({}, one, columns, 0);
      return line(choose?.keep, rowName(text, choose), figure("requests", one.figures.requests), badges(panel.opens_to, one.keys));
    });
    return [line(null, `Top ${openedNoun(panel)}${found.note ?? ""}`, "Requests"), ...lines];
  }
}

const idOf = (row) => JSON.stringify(row.keys);
const openedNoun = (panel) => (panel.opens_to.includes("ip") ? "clients" : "paths");

// The keyboard reaches it, which shows a long text in full. It is no <button>, since its text can then be selected.
const rowName = (text, choose) => element("bdi", { "data-stop": "", ...(choose && { role: "button", "aria-label": `Keep only ${text}` }) }, text);

// A click on one of its buttons, or one that ends a selection, is not for the line.
function clickableLine(attributes, action, ...cells) {
  const click = (event) => event.target.closest("button") || holdsSelection(event.currentTarget) || action(event);
  return element("tr", { ...attributes, ...(action && { click, "data-clickable": "" }) }, ...cells);
}
