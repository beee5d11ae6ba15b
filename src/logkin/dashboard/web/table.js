// A panel as a card with a table that sorts, searches and exports.

const FIRST_ROWS = 10;
const NARROW_KEYS = ["status", "method", "bot_kind"];

// The rules of files/cells.py, which gives their reasons.
const PLAIN_NUMBER = /^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$/;
const FORMULA = /^[ "\u00a0\u3000]*[=+@\uff1d\uff0b\uff0d\uff20-]/;
const BOTS_LINK = /^ ?\+ ?(?:(?:https?:\/\/|[A-Za-z0-9_.-]+@)[^ |!(]*(?:[ )]|$)|[A-Za-z0-9_./-]+\))/;

function withoutFormulas(text) {
  if (PLAIN_NUMBER.test(text)) return text;
  const inert = (part, start) => (FORMULA.test(part) && !(start > 0 && BOTS_LINK.test(part)) ? `'${part}` : part);
  return text.replace(/[^;\t\r\n]+/g, inert).replace(/^[\t\r\n]/, "'$&");
}

function csvCell(value) {
  const text = withoutFormulas(String(value ?? ""));
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download(name, lines) {
  const text = lines.map((cells) => cells.map(csvCell).join(",") + "\n").join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

class PanelCard {
  constructor(data, panel) {
    Object.assign(this, { data, panel, sort: null, isOpen: false });
    this.columns = panel.by.filter((name, index) => !(name === "is_proxy" && index));
    this.search = element("input", {
      type: "search", placeholder: "Search", "aria-label": `Search ${panel.title}`, input: () => this.draw(),
    });
    this.table = element("table");
    this.more = element("button", { type: "button", class: "more", click: () => this.toggle() });
    const save = element("button", { type: "button", "aria-label": `Export ${panel.title} as CSV`, click: () => this.save() }, "CSV");
    this.node = element(
      "article",
      { class: panel.metrics.includes("last_seen") ? "card wide" : "card", "data-panel": panel.name },
      element("div", { class: "card-head" }, element("h3", {}, panel.title), this.search, save),
      panel.note ? element("p", { class: "note" }, panel.note) : null,
      element("div", { class: "scroll" }, this.table),
      this.more,
    );
  }

  show(view) {
    this.view = view;
    this.rows = panelRows(this.data, this.panel, view);
    this.metrics = this.panel.metrics.filter((name) => this.data.metrics[name].merge || isWhole(this.data, view));
    this.node.hidden = !this.rows.length;
    this.draw();
  }

  toggle() {
    this.isOpen = !this.isOpen;
    this.draw();
  }

  sortBy(name) {
    const descending = this.sort?.name === name ? !this.sort.descending : this.metrics.includes(name);
    this.sort = { name, descending };
    this.draw();
    [...this.table.querySelectorAll("th button")][[...this.columns, ...this.metrics].indexOf(name)].focus();
  }

  value(row, name) {
    return this.metrics.includes(name) ? row[name] : row.keys[this.panel.by.indexOf(name)];
  }

  text(row, column) {
    return keyText(column, this.value(row, column), this.data);
  }

  // The rows that match the search, in order, without "other".
  matching() {
    const words = this.search.value.trim().toLowerCase();
    const rows = this.rows.filter(
      (row) => row.keys && this.columns.map((column) => this.text(row, column)).join(" ").toLowerCase().includes(words),
    );
    const ranking = this.panel.metrics[0];
    const chosen = this.sort && [...this.columns, ...this.metrics].includes(this.sort.name) ? this.sort : null;
    const sort = chosen ?? (this.data.metrics[ranking].merge && { name: ranking, descending: true });
    const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(b));
    const isUnlogged = (row) => Number(row[sort.name] === null); // such rows come last
    const order = (a, b) =>
      isUnlogged(a) - isUnlogged(b) || compare(this.value(a, sort.name), this.value(b, sort.name)) * (sort.descending ? -1 : 1);
    return rows.sort((a, b) => (sort ? order(a, b) : 0) || a.row - b.row);
  }

  other() {
    return this.search.value.trim() ? undefined : this.rows.find((row) => !row.keys);
  }

  draw() {
    const rows = this.matching();
    const isAll = this.isOpen || rows.length <= FIRST_ROWS;
    const largest = rows.reduce((most, row) => Math.max(most, row[this.metrics[0]] ?? 0), 0);
    const body = (isAll ? rows : rows.slice(0, FIRST_ROWS)).map((row) => this.line(row, largest));
    if (isAll && this.other()) body.push(this.line(this.other()));
    if (!body.length) body.push(element("tr", {}, element("td", { colspan: 9, class: "note" }, "Nothing matches.")));
    const heads = [...this.columns, ...this.metrics].map((name) => this.head(name));
    this.table.replaceChildren(element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...body));
    this.more.hidden = rows.length <= FIRST_ROWS;
    this.more.textContent = this.isOpen ? "Show fewer" : `Show all ${NUMBER.format(rows.length)}`;
    this.node.classList.toggle("open", this.isOpen);
  }

  classOf(name) {
    if (this.metrics.includes(name)) return `number ${name === this.metrics[0] ? "" : "minor"}`;
    return NARROW_KEYS.includes(name) && this.columns.length > 1 ? "tag" : "key";
  }

  head(name) {
    const sorted = this.sort?.name === name && (this.sort.descending ? "descending" : "ascending");
    const title = this.metrics.includes(name) && this.data.metrics[name].meaning;
    const button = element("button", { type: "button", title, click: () => this.sortBy(name) }, label(name));
    return element("th", { scope: "col", class: this.classOf(name), "aria-sort": sorted }, button);
  }

  line(row, largest) {
    const figures = this.metrics.map((name) =>
      element("td", { class: this.classOf(name), "data-metric": name, "data-value": row[name] ?? null }, figure(name, row[name])),
    );
    if (!row.keys) {
      return element("tr", { class: "other" }, element("td", { colspan: this.columns.length }, "Other"), ...figures);
    }
    const isProxy = this.panel.by.indexOf("is_proxy") > 0 && this.value(row, "is_proxy");
    const keys = this.columns.map((column) => {
      const text = this.text(row, column);
      const statusClass = column === "status" ? ` status-${text[0]}` : "";
      return element("td", { class: this.classOf(column) + statusClass, title: text }, text);
    });
    if (isProxy) keys[0].append(element("span", { class: "badge", title: "Many clients share it. Do not block it." }, "proxy"));
    const line = element("tr", {}, ...keys, ...figures);
    line.style.setProperty("--share", `${(100 * (row[this.metrics[0]] ?? 0)) / (largest || 1)}%`);
    return line;
  }

  save() {
    const values = (row) => this.metrics.map((name) => (name.endsWith("_seen") ? isoTime(row[name]) : row[name]));
    const lines = this.matching().map((row) => [...row.keys, ...values(row)]);
    if (this.other()) lines.push([...this.panel.by.map((_, index) => (index ? "" : "(other)")), ...values(this.other())]);
    const name = `${this.panel.name}-${isoDay(this.view.from)}-${isoDay(this.view.to)}.csv`;
    download(name, [[...this.panel.by, ...this.metrics], ...lines]);
  }
}
