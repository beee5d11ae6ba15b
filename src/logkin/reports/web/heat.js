// The heat map of weekdays and hours. It shows averages, since a period may have more Mondays than Tuesdays.

const AVERAGE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

const shade = (share) => ({ background: `color-mix(in srgb, var(--accent) ${share ? 10 + 90 * share : 3}%, transparent)` });

// For each hour of the week, the hours of the view that the log covers, and their requests.
function heatCells({ coverage }, view, requestsByHour) {
  const hours = new Set(requestsByHour.keys());
  const end = Math.min(view.to, coverage.traffic[1]);
  for (let from = BUCKETS.hour.start(Math.max(view.from, coverage.traffic[0])); from < end; from += HOUR) {
    if (covered(coverage, { from, to: from + HOUR }) > 0) hours.add(from);
  }
  const cells = Array.from({ length: 7 * 24 }, () => ({ hours: [], times: 0, requests: 0 }));
  for (const hour of hours) {
    const cell = cells[weekday(hour) * 24 + (hour - midnight(hour)) / HOUR];
    cell.hours.push(hour);
    cell.times += timesShown(coverage, { from: hour, to: hour + HOUR });
    cell.requests += requestsByHour.get(hour)?.requests ?? 0;
  }
  return cells.map((cell) => ({ ...cell, average: cell.times ? cell.requests / cell.times : null }));
}

class HeatMap {
  constructor(source) {
    const title = "Average requests by weekday and hour";
    this.source = source;
    this.table = element("table", { class: "heat", "aria-label": title });
    this.keys = new ArrowKeys(this.table);
    this.reading = element("p", { class: "reading" });
    this.legend = element("p", { class: "legend" });
    this.node = element("article", { class: "card wide", "data-panel": "heat_map" }, element("h2", {}, title), this.table, this.legend, this.reading);
  }

  show(view, requestsByHour, isUpdate) {
    const cells = heatCells(this.source.outline, view, requestsByHour);
    const largest = Math.max(...cells.map((cell) => cell.average ?? 0));
    const everyHour = [...Array(24).keys()];
    const line = (name, day) =>
      element("tr", {}, element("th", { scope: "row" }, name), ...everyHour.map((hour) => this.cell(cells[day * 24 + hour], name, hour, largest)));
    const hours = everyHour.filter((hour) => !(hour % 3)).map((hour) => element("th", { scope: "col", colspan: 3 }, String(hour)));
    this.node.hidden = !requestsByHour.size;
    patch(this.table, ...WEEKDAYS.map(line), element("tr", {}, element("th", {}, element("span", { class: "unseen" }, "Hour")), ...hours));
    this.keys.update();
    const swatches = [0, 0.25, 0.5, 0.75, 1].map((share) => element("i", { style: shade(share) }));
    patch(this.legend, "0", ...swatches, `${AVERAGE.format(largest)} requests an hour`, element("i", { class: "blank" }), NO_DATA);
    if (!isUpdate) patch(this.reading);
  }

  // Its value shows below the map. On the live page a click chooses its hours, and a tap offers to.
  cell({ average, hours }, day, hour, largest) {
    const words = `${day} ${hour}:00: ${average === null ? NO_DATA : `${AVERAGE.format(average)} requests, the average of ${plural(hours.length, "day")}`}`;
    const choose = this.source.outline.isLive && average !== null && (() => chooseHours(hours, day, hour));
    const read = () => patch(this.reading, `${words} `, this.isTouched && choose && button({ class: "link", click: choose }, "Show these"));
    const point = ({ pointerType }) => {
      this.isTouched = pointerType !== "mouse";
      read();
    };
    const look = average === null ? { class: "blank" } : { "data-value": average, style: shade(average / (largest || 1)) };
    const click = choose && (({ detail }) => (this.isTouched && detail ? read() : choose()));
    return element("td", { ...look, "aria-label": words, "data-stop": "", "data-clickable": click && "", pointerover: point, focus: read, click });
  }
}
