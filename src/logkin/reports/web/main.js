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
    const { panels, isLive } = source.outline;
    Object.assign(this, { source, turn: 0, before: null, cards: {} });
    this.calendar = new Calendar(source);
    this.chart = new Chart(byId("chart-frame"), isLive);
    this.incidents = new Incidents(source, this.chart);
    this.heatMap = new HeatMap(source);
    for (const section of Object.keys(SECTIONS)) {
      this.cards[section] = cardsOf(section, panels).map(([title, tabs]) => new Card(source, title, tabs));
      byId(section)?.append(...this.cards[section].map((card) => card.node));
    }
    byId("operations").append(this.heatMap.node);
    for (const term of document.querySelectorAll("footer [data-metric]")) term.textContent = label(term.dataset.metric);
    wireControls(source);
    wireTheme();
    for (const event of ["viewchange", "hashchange"]) addEventListener(event, () => this.show(false));
    addEventListener("resize", () => this.chart.draw());
    matchMedia("print").onchange = () => this.chart.draw();
  }

  // `isUpdate` says that new lines are the reason, and not the reader. Returns whether the figures came.
  async show(isUpdate) {
    const { source } = this;
    const [{ outline }, { classList, dataset }] = [source, document.body];
    const turn = ++this.turn;
    classList.toggle("empty", !outline.coverage);
    if (!outline.coverage) {
      showNotices(outline, null, isUpdate);
      classList.remove("busy");
      dataset.ready = "";
      return true;
    }
    mendDates(outline);
    const view = readView(outline);
    isUpdate &&= location.hash === this.shownHash;
    this.calendar.show(view);
    showControls(outline, view, isUpdate);
    classList.toggle("busy", !isUpdate);
    if (!isUpdate) delete dataset.ready;
    const figures = await source.figures(view, isUpdate);
    if (turn !== this.turn) return false;
    classList.remove("busy");
    if (!figures) return !classList.contains("lost");

    // A choice of requests, such as the failing ones, may have no visitors or page views to draw.
    if (!view.isMetricChosen && !figures.totals[view.metric] && view.section === "overview") view.metric = "requests";
    this.shownHash = location.hash;
    for (const section of Object.keys(SECTIONS)) byId(section)?.toggleAttribute("hidden", section !== view.section);
    showNotices(outline, view, isUpdate);
    if (figures.hours) this.heatMap.show(view, figures.hours, isUpdate);
    if (!isUpdate) this.before = null;
    await Promise.all([this.draw(view, figures, isUpdate), source.showMore?.(view, figures, isUpdate)]);

    // These take a server longer, and so come last.
    const before = await source.before(view);
    if (turn !== this.turn) return true;
    if (before !== this.before) {
      this.before = before;
      await this.draw(view, figures, true);
    }
    const incidents = await source.incidents();
    if (turn !== this.turn) return true;
    this.incidents.show(view, incidents, isUpdate);
    dataset.ready = "";
    return true;
  }

  draw(view, figures, isUpdate) {
    const { before, source } = this;
    const points = pointsOf(source.outline, view, figures.series, before);
    const parts = points.filter((point) => point.isPart).length;
    const note = parts ? ` · dashed: ${parts > 1 ? `part ${view.bucket}s` : `a part ${view.bucket}`}` : "";
    showOverview(source.outline, view, figures.totals, before, isUpdate);
    patch(byId("chart-title"), `${label(view.metric)} by ${view.bucket}`, element("span", { class: "note" }, note));
    document.body.classList.toggle("has-earlier", points.some((point) => point.earlier));
    this.chart.show(points, view);
    return Promise.all(this.cards[view.section].map((card) => card.show(view, figures, before, isUpdate)));
  }
}

loadData().then((data) => {
  const source = new Source(data);
  const page = new Page(source);
  source.start((isUpdate) => page.show(isUpdate));
});
