// The chart over time. A pointer, a finger and the arrow keys read it point by point.
// It zooms by a drag or a click of the mouse, by Enter, and by the button that a tap brings up.

const TIME_LABELS = {
  minute: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  hour: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  day: { weekday: "short", day: "numeric", month: "short", year: "numeric" },
  week: { day: "numeric", month: "short", year: "numeric" },
  month: { month: "long", year: "numeric" },
};
const [LEAST_DRAG, BADGE_WIDTH] = [6, 20]; // pixels
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

class Chart {
  constructor(holder, isLive) {
    Object.assign(this, { holder, isLive, points: [], incidents: [], place: null, pointed: null, pressedAt: null, isTouched: false });
    this.picture = shape("svg", { "aria-hidden": "true" });
    this.slider = element("div", { id: "chart", role: "slider", tabindex: 0, "aria-labelledby": "chart-title", "aria-valuenow": 0 }, this.picture);
    this.marks = element("div", { class: "marks" });
    [this.selection, this.cursor, this.tip] = ["selection", "cursor", "tip"].map((kind) => element("div", { class: kind, hidden: "" }));
    this.area = element(
      "div",
      {
        class: "plot",
        pointerdown: (event) => this.startDrag(event),
        pointermove: (event) => this.follow(event),
        pointerup: (event) => this.endDrag(event),
        pointercancel: () => this.stopDrag(),
        pointerleave: () => this.isTouched || this.pointAt(null),
      },
      ...[this.slider, this.marks, this.selection, this.cursor, this.tip],
    );
    holder.append(this.area);
    this.slider.onkeydown = (event) => this.press(event);
    this.slider.onfocus = () => this.slider.matches(":focus-visible") && this.moveTo(this.place ?? 0);
    this.slider.onblur = () => this.isTouched || this.pointAt(null);
    addEventListener("pointerdown", ({ target }) => this.area.contains(target) || this.pointAt(null));
  }

  show(points, { bucket, metric }) {
    if (bucket !== this.bucket || points[0].from !== this.points[0].from) this.pointed = null;
    Object.assign(this, { points, bucket, metric });
    this.holder.classList.toggle("of-sizes", metric === "bytes");
    this.draw();
    this.place &&= Math.min(this.place, points.length - 1);
    this.describe(this.place ?? 0);
  }

  mark(incidents) {
    this.incidents = incidents;
    if (this.scales) this.drawMarks();
  }

  draw() {
    if (!this.bucket) return;
    this.scales = new Scales(this.points, this, this.area.clientWidth, this.area.clientHeight);
    this.picture.replaceChildren(...plot(this.points, this, this.scales));
    this.drawMarks();
    this.pointAt(this.pointed);
  }

  // A point's value and its time, and then those of the earlier period.
  words(point) {
    const { bucket, metric } = this;
    const valueOf = ({ value }) => (value === undefined ? NO_DATA : figure(metric, value));
    const timeOf = ({ from, times, isPart }) => {
      const note = times > 1 ? ` (both times, as the clocks went back)` : isPart ? ` (part of the ${bucket})` : "";
      return (bucket === "week" ? "Week of " : "") + clock(from, TIME_LABELS[bucket]) + note;
    };
    const { earlier } = point;
    const before = earlier?.times ? [[valueOf(earlier), BUCKETS[bucket].step > DAY ? span(earlier) : timeOf(earlier)]] : [];
    return [[valueOf(point), timeOf(point)], ...before];
  }

  // The cursor and the tip, for the point at a place or for none.
  pointAt(place) {
    const { cursor, tip, scales } = this;
    const point = this.points[place];
    this.pointed = place;
    cursor.hidden = tip.hidden = !point;
    if (!point) return;
    const lines = this.words(point).map(([value, when]) => element("p", {}, element("b", {}, value), when));
    patch(tip, ...lines, this.isTouched && button({ click: () => this.zoomTo(place) }, "Zoom in"));
    const left = scales.x(point.from);
    tip.style.left = `${Math.max(0, Math.min(left - tip.offsetWidth / 2, scales.width - tip.offsetWidth))}px`;
    const isHigh = scales.y(point.height || 0) < scales.height / 2; // the tip keeps clear of the line
    tip.style.top = `${isHigh ? scales.height - tip.offsetHeight : -16}px`;
    cursor.style.left = `${left}px`;
    cursor.style.setProperty("--top", `${scales.y(point.height || 0)}px`);
    cursor.classList.toggle("on-line", point.height >= 0);
  }

  // Bands for the stretches without data, and for the incidents, each with its number.
  drawMarks() {
    const { points, scales } = this;
    const at = (time) => Math.max(0, Math.min(scales.x(time), scales.width));
    const band = (kind, from, to, ...children) =>
      element("div", { class: kind, style: { left: `${at(from)}px`, width: `${Math.max(at(to) - at(from), 2)}px` } }, ...children);
    const blanks = points.flatMap((point, index) => {
      if (point.value !== undefined || (index && points[index - 1].value === undefined)) return [];
      const [from, to] = [(points[index - 1] ?? point).from, (points.slice(index).find((one) => one.value !== undefined) ?? points.at(-1)).from];
      return [band("blank", from, to, at(to) - at(from) > 48 && NO_DATA)];
    });
    const { start } = BUCKETS[this.bucket];
    const middle = (one) => (at(start(one.from)) + at(start(one.to - 1))) / 2;
    let free = 0; // where the next badge may stand without covering the last
    const incidents = [...this.incidents].sort((a, b) => middle(a) - middle(b)).map((one, index, all) => {
      const place = Math.min(Math.max(middle(one), free), scales.width - BADGE_WIDTH * (all.length - 1 - index));
      free = place + BADGE_WIDTH;
      const style = { "--aside": `${place - middle(one)}px` };
      const name = `Incident ${one.number}: ${one.period}. ${one.what} ${one.why} ${inert(one.cause ?? "")}`;
      return band("incident", start(one.from), start(one.to - 1), button({ style, tabindex: -1, title: name, "aria-label": name, click: one.show }, String(one.number)));
    });
    patch(this.marks, ...blanks, ...incidents);
  }

  describe(place) {
    const lines = this.words(this.points[place]).map(([value, when]) => `${when}: ${value}`);
    const told = { valuemin: 0, valuemax: this.points.length - 1, valuenow: place, valuetext: lines.join("; ") };
    for (const [name, text] of Object.entries(told)) this.slider.setAttribute(`aria-${name}`, text);
  }

  moveTo(place) {
    this.place = clamp(place, 0, this.points.length - 1);
    this.pointAt(this.place);
    this.describe(this.place);
  }

  press(event) {
    if (!this.points.length || !(event.key in STEPS || event.key === "Enter")) return;
    event.preventDefault();
    if (event.key === "Enter") this.zoomTo(this.place ?? 0);
    else this.moveTo((this.place ?? 0) + STEPS[event.key]);
  }

  leftOf({ clientX }) {
    return Math.max(0, Math.min(clientX - this.area.getBoundingClientRect().left, this.scales.width));
  }

  nearest(left) {
    const distances = this.points.map((point) => Math.abs(this.scales.x(point.from) - left));
    return distances.indexOf(Math.min(...distances));
  }

  startDrag(event) {
    if (!this.scales || event.button || event.target.closest("button")) return;
    this.isTouched = event.pointerType !== "mouse";
    if (this.isTouched) return this.follow(event);
    this.pressedAt = this.leftOf(event);
    this.area.setPointerCapture(event.pointerId);
  }

  follow(event) {
    if (!this.scales || event.target.closest(".tip")) return;
    this.isTouched = event.pointerType !== "mouse";
    const left = this.leftOf(event);
    const width = Math.abs(left - (this.pressedAt ?? left));
    this.pointAt(this.nearest(left));
    this.selection.hidden = width < LEAST_DRAG;
    Object.assign(this.selection.style, { left: `${Math.min(left, this.pressedAt)}px`, width: `${width}px` });
  }

  endDrag(event) {
    if (this.pressedAt === null) return;
    const [low, high] = [this.pressedAt, this.leftOf(event)].sort((a, b) => a - b);
    this.stopDrag();
    this.zoomTo(this.nearest(low), this.nearest(high - low < LEAST_DRAG ? low : high));
  }

  stopDrag() {
    this.pressedAt = null;
    this.selection.hidden = true;
  }

  // A file has its figures by day.
  zoomTo(first, last = first) {
    this.pointAt(null);
    const ends = [this.points[first].from, this.points[last].to];
    zoom(this.isLive ? { from: ends[0], to: ends[1] } : wholeDays(ends));
  }
}
