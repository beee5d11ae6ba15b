// A panel as a card with a table that sorts, searches, opens its rows and exports.
//
// A source gives it a listing: { rows, other, hasMore, metrics, note }. A row is { keys, figures }.

const FIRST_ROWS = 10;
const NARROW_KEYS = ["status", "method", "bot_kind", "assistant"];
// Keys that show as a badge on the row, by their values.
const BADGES = {
  is_proxy: { true: ["proxy", "Many clients share it. Do not block it."] },
  is_verified: { true: ["verified", "It came from its operator's networks."], false: ["fake", "It came from outside its operator's networks."] },
};

const withoutBadges = (columns) => columns.filter((name, index) => !(index && Object.hasOwn(BADGES, name)));
const badges = (columns, keys) =>
  columns.flatMap((column, index) => {
    const [name, title] = (index && BADGES[column]?.[keys[index]]) || [];
    return name ? [element("span", { class: `badge ${name}`, title }, name)] : [];
  });

class PanelCard {
  constructor(source, panel) {
    Object.assign(this, { source, panel, sort: null, isOpen: false, opened: new Map(), turn: 0 });
    this.columns = withoutBadges(panel.by);
    this.search = element("input", {
      type: "search", placeholder: "Search", maxlength: 200, "aria-label": `Search ${panel.title}`, input: () => this.refresh(),
    });
    this.table = element("table", { class: this.columns.length + panel.metrics.length > 3 && "stacks" });
    this.caveat = element("p", { class: "note caveat", role: "status" });
    this.more = button({ class: "more", click: () => this.toggle() });
    const save = button({ "aria-label": `Export ${panel.title} as CSV`, click: () => this.save() }, "CSV");
    this.node = element(
      "article",
      { class: panel.metrics.includes("last_seen") || panel.beside || panel.by.length + panel.metrics.length > 5 ? "card wide" : "card", "data-panel": panel.name, hidden: "" },
      element("div", { class: "card-head" }, element("h3", {}, panel.title), this.search, save),
      panel.note ? element("p", { class: "note" }, panel.note) : null,
      element("div", { class: "scroll" }, this.table),
      this.caveat,
      this.more,
    );
  }

  get choices() {
    return { search: this.search.value.trim(), sort: this.sort, isOpen: this.isOpen };
  }

  // `first` is the listing without the card's own choices. There is none if the view has no rows.
  async show(view, first, isUpdate, beside) {
    Object.assign(this, { view, first, beside });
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

  toggle() {
    this.isOpen = !this.isOpen;
    this.refresh();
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
    if (listing) saveCsv(this.source.outline, this.view, this.panel, this.withVisits(listing), this.choices.search);
  }

  // Each AI crawler's row gets the visits that its assistant sent, which another panel has.
  withVisits(listing) {
    if (!this.panel.beside) return listing;
    const sent = new Map(this.beside?.rows.map((row) => [row.keys[0], row.figures.entries]));
    const rows = listing.rows.map((row) => ({ ...row, figures: { ...row.figures, visits_sent: row.keys.at(-1) === null ? undefined : (sent.get(row.keys.at(-1)) ?? 0) } }));
    return { ...listing, rows, metrics: [...listing.metrics, "visits_sent"] };
  }

  draw(listing, isUpdate) {
    const { rows, other, hasMore, metrics, note } = this.withVisits(listing);
    this.metrics = metrics;
    const largest = rows.reduce((most, row) => Math.max(most, row.figures[metrics[0]] ?? 0), 0);
    const body = rows.flatMap((row) => [this.line(row, largest), ...this.openedLines(row)]);
    if (other) {
      body.push(element("tr", { class: "other" }, element("td", { class: "key", colspan: this.columns.length }, "Other"), ...this.figures(other)));
    }
    if (!body.length && (!note || this.choices.search)) body.push(element("tr", {}, element("td", { colspan: 9, class: "note" }, "Nothing matches.")));
    const heads = [...this.columns, ...metrics].map((name) => this.head(name));
    draw(this.table, isUpdate, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...body));
    const caveat = [this.choices.search && `Rows that match “${inert(this.choices.search)}”.`, note].filter(Boolean).join(" ");
    patch(this.caveat, caveat);
    this.caveat.hidden = !caveat;
    this.more.hidden = !hasMore && !this.isOpen;
    patch(this.more, this.isOpen ? "Show fewer" : hasMore || "");
    this.node.classList.toggle("open", this.isOpen);
  }

  classOf(name) {
    if (!this.columns.includes(name)) return `number${name === this.metrics[0] ? "" : " minor"}${name.endsWith("_seen") ? " time" : ""}`;
    return NARROW_KEYS.includes(name) && this.columns.length > 1 ? "tag" : "key";
  }

  head(name) {
    if (name === "visits_sent") return element("th", { scope: "col", class: this.classOf(name) }, label(name));
    const sorted = this.sort?.name === name && (this.sort.descending ? "descending" : "ascending");
    const title = !this.columns.includes(name) && this.source.outline.metrics[name].meaning;
    return element("th", { scope: "col", class: this.classOf(name), "aria-sort": sorted }, button({ title, click: () => this.sortBy(name) }, label(name)));
  }

  figures(figures) {
    return this.metrics.map((name) =>
      element("td", { class: this.classOf(name), "data-metric": name, "data-value": figures[name] }, figure(name, figures[name])),
    );
  }

  line(row, largest) {
    const { panel, source } = this;
    const texts = this.columns.map((column, index) => keyText(column, row.keys[index], source.outline));
    const keys = this.columns.map((column, index) => {
      const ofStatus = column === "status" ? ` status-${texts[index][0]}` : "";
      return element("td", { class: this.classOf(column) + ofStatus, title: texts[index] }, element("bdi", {}, texts[index]));
    });
    const main = this.columns.findIndex((column) => this.classOf(column) === "key");
    keys[0].append(...badges(panel.by, row.keys));
    const open = source.canOpen(panel, row) && (() => this.toggleRow(row));
    if (open) {
      const name = `Top ${openedNoun(panel)} of ${texts[main]}`;
      keys[main].prepend(iconButton("opener", name, open, { "aria-expanded": String(this.opened.has(idOf(row))) }));
    }
    const choose = source.chooser?.(panel, row, this.columns, main);
    if (choose) keys[main].append(choose.buttons(texts[main]));
    const share = `${(100 * (row.figures[this.metrics[0]] ?? 0)) / (largest || 1)}%`;
    return clickableLine({ style: { "--share": share } }, choose?.keep ?? open, ...keys, ...this.figures(row.figures));
  }

  openedLines(row) {
    const { panel, source } = this;
    const found = this.opened.get(idOf(row));
    if (!found) return [];
    const line = (click, text, number, marks = []) => {
      const cells = [element("span", {}, element("bdi", {}, text), ...marks), element("span", { class: "number" }, number)];
      return clickableLine({ class: "opened" }, click, element("td", { colspan: 9 }, element("div", {}, ...cells)));
    };
    const lines = found.rows.map((one) => {
      const columns = withoutBadges(panel.opens_to);
      const text = columns.map((column, index) => keyText(column, one.keys[index], source.outline)).join(" ");
      return line(source.chooser?.({}, one, columns, 0).keep, text, figure("requests", one.figures.requests), badges(panel.opens_to, one.keys));
    });
    return [line(null, `Top ${openedNoun(panel)}${found.note ?? ""}`, "Requests"), ...lines];
  }
}

const idOf = (row) => JSON.stringify(row.keys);
const openedNoun = (panel) => (panel.opens_to.includes("ip") ? "clients" : "paths");

// A click on one of its buttons, or one that ends a selection, is not for the line.
function clickableLine(attributes, action, ...cells) {
  const click = (event) => event.target.closest("button") || holdsSelection(event.currentTarget) || action(event);
  return element("tr", { ...attributes, ...(action && { click, "data-clickable": "" }) }, ...cells);
}
