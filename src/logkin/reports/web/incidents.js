// The incidents of the view's period: marked on the chart, and listed below it with their causes.

const FIRST_INCIDENTS = 3;

class Incidents {
  constructor(source, chart) {
    Object.assign(this, { source, chart, isOpen: false });
  }

  show(view, incidents, isUpdate) {
    const inView = incidents
      .map((one, index) => ({ ...one, number: index + 1, show: () => this.zoomTo(one) }))
      .filter((one) => overlap(view, [one.from, one.to]) > 0);
    const marked = this.isOpen ? inView : inView.slice(0, FIRST_INCIDENTS);
    const listed = this.isOpen || view.section === "operations" ? marked : []; // an owner sees them only on request
    const toggle = () => {
      this.isOpen = !this.isOpen;
      this.show(view, incidents, false);
    };
    const isNarrowed = view.host >= 0 || view.filters.length > 0;
    const more = listed.length ? `Show all ${inView.length}` : `Show ${plural(inView.length, "incident")}`;
    byId("incidents").hidden = !inView.length;
    draw(
      byId("incidents"), isUpdate,
      element("h2", { hidden: !listed.length && "" }, `Incidents${isNarrowed ? " in all of the traffic" : ""}`),
      element("ol", { hidden: !listed.length && "" }, ...listed.map((one) => incidentItem(one, this.source.outline.isLive))),
      (this.isOpen || listed.length < inView.length) && button({ class: "link", click: toggle }, this.isOpen ? "Show fewer" : more),
    );
    this.chart.mark(marked);
  }

  // With as much time before and after it.
  zoomTo(incident) {
    const { from, to } = incident;
    const margin = Math.max(to - from, 15 * MINUTE);
    zoom(this.source.outline.isLive ? { from: from - margin, to: to + margin } : wholeDays([from, to]), { metric: chartedFor(incident), show: "operations" });
  }
}

const chartedFor = ({ metric }) => (OF_OPERATIONS.tiles.includes(metric) ? metric : "requests");

function incidentItem(incident, isLive) {
  const { number, period, what, why, cause, show } = incident;
  const canChoose = isLive && incident.filters.length > 0;
  return element(
    "li", { "data-number": number },
    show ? button({ class: "link", click: show }, period) : element("b", {}, period),
    ` ${what} ${why} `,
    cause && element("code", {}, inert(cause)),
    canChoose && button({ class: "link choose", click: () => chooseCause(incident) }, "Show these requests"),
  );
}
