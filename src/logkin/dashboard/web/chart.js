// The chart over time. It zooms by a drag, a click or Enter, and the arrow keys read it point by point.

const TIME_LABELS = {
  minute: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  hour: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  day: { weekday: "short", day: "numeric", month: "short", year: "numeric" },
  week: { day: "numeric", month: "short", year: "numeric" },
  month: { month: "long", year: "numeric" },
};
const MONTH = 30 * DAY;
const TICKS = [
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 3, 5, 7, 14].map((days) => days * DAY),
  ...[1, 2, 3, 6].map((months) => months * MONTH),
  ...[1, 2, 5, 10, 50, 100].map((years) => years * 365 * DAY),
];
const LEAST_DRAG = 6; // pixels
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

class Chart {
  constructor(holder, isLive) {
    Object.assign(this, { holder, isLive, points: [], incidents: [], place: null });
    this.tip = element("div", { class: "tip", hidden: "" });
    this.marks = element("div", { class: "marks" });
    holder.onkeydown = (event) => this.press(event);
    holder.onfocus = () => holder.matches(":focus-visible") && this.moveTo(this.place ?? 0);
    holder.onblur = () => this.plot?.setCursor({ left: -10, top: -10 });
  }

  show(points, { bucket, metric }) {
    const isSame = this.plot && bucket === this.bucket && metric === this.metric;
    Object.assign(this, { points, bucket, metric });
    if (isSame) this.plot.setData(this.data());
    else this.build();
    this.describe(Math.min(this.place ?? 0, points.length - 1));
  }

  mark(incidents) {
    this.incidents = incidents;
    if (this.plot) this.drawMarks(this.plot);
  }

  // The whole buckets are one line. A dashed one leads to those that the log or the view covers only in part.
  data() {
    const { points } = this;
    const isNearPart = (index) => [-1, 0, 1].some((step) => points[index + step]?.isPart);
    return [
      points.map((point) => point.from),
      points.map((point, index) => (isNearPart(index) ? (point.value ?? null) : null)),
      points.map((point) => (point.isPart ? null : (point.value ?? null))),
    ];
  }

  build() {
    if (!this.bucket) return;
    const { holder, bucket, metric } = this;
    const style = getComputedStyle(holder);
    const colour = (name) => style.getPropertyValue(name);
    const axis = { stroke: colour("--muted"), font: `12px ${style.fontFamily}`, ticks: { show: false } };
    const tick = (time, step) =>
      time % DAY ? timeOfDay(time) : clock(time, step < MONTH ? { day: "numeric", month: "short" } : { month: "short", year: "numeric" });
    const margin = () => (this.points.length > 1 ? 0 : BUCKETS[bucket].step);
    const where = (test) => () => this.points.flatMap((point, index) => (test(point, index) ? [index] : []));
    const isAlone = (_, index) => this.points.length < 9 || [-1, 1].every((step) => !this.isOnLine(index + step));
    this.plot?.destroy();
    this.plot = new uPlot(
      {
        width: holder.clientWidth,
        height: holder.clientWidth < 600 ? 200 : 290,
        padding: [22, 24, 0, 0],
        tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "UTC"),
        legend: { show: false },
        cursor: { y: false, drag: { x: true, y: false, setScale: false, dist: LEAST_DRAG } },
        scales: {
          x: { range: () => [this.points[0].from - margin(), this.points.at(-1).from + margin()] },
          y: { range: (_, low, high) => [0, Math.max(high ?? 0, 4) * 1.08] },
        },
        axes: [
          {
            ...axis, grid: { show: false }, space: 76, size: 32,
            incrs: TICKS.filter((step) => step >= { week: DAY, month: MONTH }[bucket] || step >= BUCKETS[bucket].step),
            values: (_, times, index, space, step) => times.map((time) => tick(time, step)),
          },
          {
            ...axis, grid: { stroke: colour("--line"), width: 1 }, size: metric === "bytes" ? 70 : 48, space: 44,
            values: (_, values) => values.map((v) => (v % 1 ? "" : metric === "bytes" ? size(v) : COMPACT.format(v))),
          },
        ],
        series: [
          {},
          { stroke: colour("--accent"), width: 1.5, dash: [5, 5], points: { show: false, size: 7, fill: colour("--card"), filter: where((point) => point.isPart) } },
          { stroke: colour("--accent"), fill: colour("--bar"), width: 2, points: { show: false, size: 6, fill: colour("--accent"), filter: where(isAlone) } },
        ],
        hooks: {
          setCursor: [(plot) => this.showTip(plot)],
          setSelect: [(plot) => this.zoomToSelection(plot)],
          draw: [(plot) => this.drawMarks(plot)],
        },
      },
      this.data(),
      holder,
    );
    this.plot.over.append(this.marks, this.tip);
    const { over } = this.plot;
    over.onpointerdown = (event) => (this.pressedAt = event.clientX);
    over.onclick = ({ target, clientX }) => {
      const isClick = Math.abs(clientX - this.pressedAt) < LEAST_DRAG && !target.closest("button");
      if (isClick) this.zoomTo(this.plot.posToIdx(clientX - over.getBoundingClientRect().left));
    };
  }

  isOnLine(index) {
    return this.points[index]?.value >= 0 && !this.points[index].isPart;
  }

  words({ from, value, isPart }) {
    const when = (this.bucket === "week" ? "Week of " : "") + clock(from, TIME_LABELS[this.bucket]);
    return [value === undefined ? NO_DATA : figure(this.metric, value), when + (isPart ? ` (part of the ${this.bucket})` : "")];
  }

  showTip(plot) {
    const point = this.points[plot.cursor.idx];
    this.tip.hidden = !point;
    if (!point) return;
    const [value, when] = this.words(point);
    patch(this.tip, element("b", {}, value), when);
    const left = plot.valToPos(point.from, "x") - this.tip.offsetWidth / 2;
    this.tip.style.left = `${Math.max(0, Math.min(left, plot.over.clientWidth - this.tip.offsetWidth))}px`;
  }

  // Bands for the stretches without data, and for the incidents, each with its number.
  drawMarks(plot) {
    const { points } = this;
    const at = (time) => Math.max(0, Math.min(plot.valToPos(time, "x"), plot.valToPos(plot.scales.x.max, "x")));
    const band = (kind, from, to, ...children) =>
      element("div", { class: kind, style: { left: `${at(from)}px`, width: `${Math.max(at(to) - at(from), 2)}px` } }, ...children);
    const blanks = points.flatMap((point, index) => {
      if (point.value !== undefined || (index && points[index - 1].value === undefined)) return [];
      const [from, to] = [(points[index - 1] ?? point).from, (points.slice(index).find((one) => one.value !== undefined) ?? points.at(-1)).from];
      return [band("blank", from, to, at(to) - at(from) > 48 && NO_DATA)];
    });
    const { start } = BUCKETS[this.bucket];
    const incidents = this.incidents.map((one) => {
      const name = `Incident ${one.number}: ${one.period}. ${one.what} ${one.why} ${inert(one.cause ?? "")}`;
      return band("incident", start(one.from), start(one.to - 1), button({ title: name, "aria-label": name, click: one.show }, String(one.number)));
    });
    patch(this.marks, ...blanks, ...incidents.reverse());
  }

  describe(place) {
    const [value, when] = this.words(this.points[place]);
    const told = { valuemin: 0, valuemax: this.points.length - 1, valuenow: place, valuetext: `${when}: ${value}` };
    for (const [name, text] of Object.entries(told)) this.holder.setAttribute(`aria-${name}`, text);
  }

  moveTo(place) {
    this.place = Math.max(0, Math.min(place, this.points.length - 1));
    this.plot.setCursor({ left: this.plot.valToPos(this.points[this.place].from, "x"), top: 10 });
    this.describe(this.place);
  }

  press(event) {
    if (event.target !== this.holder || !(event.key in STEPS || event.key === "Enter")) return;
    event.preventDefault();
    if (event.key === "Enter") this.zoomTo(this.place ?? 0);
    else this.moveTo((this.place ?? 0) + STEPS[event.key]);
  }

  zoomToSelection(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ width: 0 }, false);
    if (width > 0) this.zoomTo(plot.posToIdx(left), plot.posToIdx(left + width));
  }

  // A file has its figures by day.
  zoomTo(first, last = first) {
    const ends = [this.points[first].from, this.points[last].to];
    zoom(this.isLive ? { from: ends[0], to: ends[1] } : wholeDays(ends));
  }
}
