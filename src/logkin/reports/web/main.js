// The page: it reads the view, asks its `Source` for the figures, and hands them to its parts.

async function loadData() {
  const data = JSON.parse(byId("data").textContent);
  if (typeof data !== "string") return data;
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Page {
  constructor(source) {
    Object.assign(this, { source, turn: 0, before: null });
    this.dates = new DateBoxes(source);
    this.chart = new Chart(byId("chart"), source.outline.isLive);
    this.incidents = new Incidents(source, this.chart);
    this.heatMap = new HeatMap(source);
    this.cards = source.outline.panels.map((panel) => new PanelCard(source, panel));
    for (const card of this.cards) byId(card.panel.section).querySelector(".grid").append(card.node);
    byId("operations").querySelector(".grid").append(this.heatMap.node);
    for (const term of document.querySelectorAll("footer [data-metric]")) term.textContent = label(term.dataset.metric);
    wireControls(source);
    wireTheme();
    addEventListener("viewchange", () => this.show(false));
    addEventListener("hashchange", () => {
      this.dates.stopTyping();
      this.show(false);
    });
    addEventListener("resize", () => this.chart.draw());
    matchMedia("print").onchange = () => this.chart.draw();
  }

  // `isUpdate` says that new lines are the reason, and not the reader. Returns whether the figures came.
  async show(isUpdate) {
    const { source } = this;
    const { outline } = source;
    const turn = ++this.turn;
    document.body.classList.toggle("empty", !outline.coverage);
    if (!outline.coverage) {
      showNotices(outline, null, isUpdate);
      document.body.dataset.ready = "";
      return true;
    }
    mendDates(outline);
    const view = readView(outline);
    isUpdate &&= location.hash === this.shownHash;
    this.dates.show(view, isUpdate);
    showControls(outline, view, isUpdate);
    this.showSections(view, isUpdate);
    document.body.classList.toggle("busy", !isUpdate);
    const figures = await source.figures(view, isUpdate);
    if (turn !== this.turn) return false;
    document.body.classList.remove("busy");
    if (!figures) return !document.body.classList.contains("lost");

    // A choice of requests, such as the failing ones, may have no visitors or page views to draw.
    if (!view.isMetricChosen && !figures.totals[view.metric]) view.metric = "requests";
    this.shownHash = location.hash;
    if (!isUpdate) this.before = null;
    showNotices(outline, view, isUpdate);
    showOverview(outline, view, figures.totals, this.before, isUpdate);
    this.showChart(view, pointsOf(outline, view, figures.series(view.metric)));
    this.heatMap.show(view, figures.hours);
    const cards = this.cards.map((card) => card.show(view, figures.panels[card.panel.name], isUpdate, figures.panels[card.panel.beside]));
    this.showSections(view, isUpdate);
    await Promise.all([...cards, source.showMore?.(view, figures, isUpdate)]);

    // These take a server longer, and so come last.
    const period = periodBefore(outline, view);
    const [totals, incidents] = [period && (await source.totals(view, period)), await source.incidents()];
    if (turn === this.turn) {
      this.before = totals ? { period, totals } : source.beforeWhole?.(view);
      showOverview(outline, view, figures.totals, this.before, isUpdate);
      this.incidents.show(view, incidents, isUpdate);
    }
    document.body.dataset.ready = "";
    return true;
  }

  showChart(view, points) {
    const parts = points.filter((point) => point.isPart).length;
    const note = parts ? ` · dashed: ${parts > 1 ? `part ${view.bucket}s` : `a part ${view.bucket}`}` : "";
    patch(byId("chart-title"), `${label(view.metric)} by ${view.bucket}`, element("span", { class: "note" }, note));
    this.chart.show(points, view);
  }

  showSections(view, isUpdate) {
    const tabs = [...document.querySelectorAll("nav [data-section]")];
    for (const tab of tabs) {
      const [section, isList] = [byId(tab.dataset.section), tab.dataset.section === "requests"];
      tab.hidden = !isList && !section.querySelector(".card:not([hidden])");
      section.hidden = tab.hidden || isList !== view.showsRequests;
    }
    // A site that is mostly an API opens with its routes.
    if (!isUpdate && this.source.outline.isApi && tabs[0].dataset.section !== "operations") {
      byId("audience").before(byId("operations"));
      tabs[0].before(tabs.find((tab) => tab.dataset.section === "operations"));
    }
  }
}

loadData().then((data) => {
  const source = new Source(data);
  const page = new Page(source);
  source.start((isUpdate) => page.show(isUpdate));
});
