// A card: some panels, of which its tabs show one at a time.

class Card {
  // `labels` has each panel's tab by the panel's name.
  constructor(source, title, labels) {
    const panels = [...source.outline.panels, MOVERS];
    const own = Object.keys(labels).flatMap((name) => panels.filter((panel) => panel.name === name));
    Object.assign(this, { labels, chosen: null, tables: own.map((panel) => new PanelTable(source, panel)) });
    this.tabs = element("div", { class: "tabs", role: "tablist", "aria-label": title });
    this.keys = new ArrowKeys(this.tabs);
    this.node = element(
      "article", { class: WIDE_CARDS.includes(title) ? "card wide" : "card", hidden: "" },
      element("h2", { class: "unseen" }, title), this.tabs, ...this.tables.map((table) => table.node),
    );
  }

  async show(view, figures, before, isUpdate) {
    const shown = this.tables.map((table) => table.show(view, figures, before, isUpdate));
    this.showTabs();
    await Promise.all(shown);
  }

  showTabs() {
    const filled = this.tables.filter((table) => !table.node.hidden);
    const active = filled.includes(this.chosen) ? this.chosen : filled[0];
    const tab = (table) => {
      const choose = () => {
        this.chosen = table;
        this.showTabs();
      };
      const attributes = { role: "tab", "data-tab": table.panel.name, "aria-selected": String(table === active), "aria-controls": table.node.id };
      return button({ ...attributes, click: choose, focus: choose }, inert(this.labels[table.panel.name]));
    };
    this.node.hidden = !active;
    patch(this.tabs, ...filled.map(tab));
    this.keys.update(this.tabs.children[filled.indexOf(active)]);
    for (const table of this.tables) table.node.classList.toggle("behind", table !== active);
  }
}
