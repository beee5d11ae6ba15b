// The chart over time, and the heat map of weekdays and hours.

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const TIME_LABELS = {
  hour: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
  day: { weekday: "short", day: "numeric", month: "short", year: "numeric" },
  week: { day: "numeric", month: "short", year: "numeric" },
  month: { month: "long", year: "numeric" },
};
const HOURS = [1, 2, 3, 6, 12].map((hours) => hours * 3600);
const DAYS = [1, 2, 3, 5, 7, 14].map((days) => days * DAY);
const MONTHS = [1, 2, 3, 6].map((months) => months * 30 * DAY).concat([1, 2, 5, 10, 50].map((years) => years * 365 * DAY));

let plot = null;

function drawChart(points, bucket, metric) {
  const holder = byId("chart");
  const colour = (name) => getComputedStyle(holder).getPropertyValue(name);
  const tip = element("div", { class: "tip", hidden: "" });
  const axis = { stroke: colour("--muted"), font: `12px ${getComputedStyle(holder).fontFamily}`, ticks: { show: false } };
  const tick = (time, step) => {
    if (time % DAY) return clock(time, { hour: "2-digit", minute: "2-digit" });
    return clock(time, step < MONTHS[0] ? { day: "numeric", month: "short" } : { month: "short", year: "numeric" });
  };
  const showTip = ({ cursor: { idx }, over }) => {
    tip.hidden = idx === null || idx === undefined;
    if (tip.hidden) return;
    const when = (bucket === "week" ? "Week of " : "") + clock(points[0][idx], TIME_LABELS[bucket]);
    tip.replaceChildren(element("b", {}, figure(metric, points[1][idx])), when);
    const left = plot.valToPos(points[0][idx], "x") - tip.offsetWidth / 2;
    tip.style.left = `${Math.max(0, Math.min(left, over.clientWidth - tip.offsetWidth))}px`;
  };
  const margin = points[0].length > 1 ? 0 : BUCKETS[bucket].step;
  plot?.destroy();
  plot = new uPlot(
    {
      width: holder.clientWidth,
      height: holder.clientWidth < 600 ? 200 : 290,
      padding: [14, 24, 0, 0],
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "UTC"),
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: {
        x: { range: () => [points[0][0] - margin, points[0].at(-1) + margin] },
        y: { range: (_, low, high) => [0, Math.max(high ?? 0, 4) * 1.08] },
      },
      axes: [
        {
          ...axis, grid: { show: false }, space: 76, size: 32,
          incrs: [...(bucket === "hour" ? HOURS : []), ...(bucket === "month" ? [] : DAYS), ...MONTHS],
          values: (_, times, index, space, step) => times.map((time) => tick(time, step)),
        },
        {
          ...axis, grid: { stroke: colour("--line"), width: 1 }, size: metric === "bytes" ? 70 : 48, space: 44,
          values: (_, values) => values.map((v) => (v % 1 ? "" : metric === "bytes" ? size(v) : COMPACT.format(v))),
        },
      ],
      series: [{}, { stroke: colour("--accent"), fill: colour("--bar"), width: 2, points: { show: points[0].length < 9 } }],
      hooks: { setCursor: [showTip] },
    },
    points,
    holder,
  );
  plot.over.append(tip);
}

class HeatMap {
  constructor(data) {
    this.data = data;
    this.table = element("table", { class: "heat" });
    const head = element("div", { class: "card-head" }, element("h3", {}, "Requests by weekday and hour"));
    this.node = element("article", { class: "card wide", "data-panel": "heat_map" }, head, this.table);
  }

  show(view) {
    const { hours } = this.data;
    const place = (i) => weekday(Math.floor(hours.hour[i] / DAY)) * 24 + Math.floor((hours.hour[i] % DAY) / 3600);
    const cells = addUp(this.data, hours, view, place);
    const largest = Math.max(...[...cells.values()].map((cell) => cell.requests));
    const everyHour = [...Array(24).keys()];
    const cell = (day, hour) => {
      const requests = cells.get(day * 24 + hour)?.requests ?? 0;
      const title = `${WEEKDAYS[day]} ${hour}:00: ${NUMBER.format(requests)} requests`;
      const node = element("td", { title, "aria-label": title, "data-value": requests });
      if (requests) node.style.background = `color-mix(in srgb, var(--accent) ${10 + (90 * requests) / largest}%, transparent)`;
      return node;
    };
    this.node.hidden = !cells.size;
    this.table.replaceChildren(
      ...WEEKDAYS.map((name, day) =>
        element("tr", {}, element("th", { scope: "row" }, name), ...everyHour.map((hour) => cell(day, hour))),
      ),
      element("tr", {}, element("th"), ...[0, 3, 6, 9, 12, 15, 18, 21].map((hour) => element("th", { colspan: 3 }, String(hour)))),
    );
  }
}
