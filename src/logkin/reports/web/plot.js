// The picture of the chart, as SVG: its axes, and a line through its points. Colours come from the style sheet.

const MONTH = 30 * DAY;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 3, 5, 7, 14].map((days) => days * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 600, 1200].map((months) => months * MONTH),
];
const TICK_SPACE = { across: 76, up: 36 }; // pixels, at least
const MOST_DOTS = 8; // of more points, only those without a neighbour get one

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Where times and values lie in the area within the axes.
class Scales {
  constructor(points, { bucket, metric }, width, height) {
    const margin = points.length > 1 ? 0 : BUCKETS[bucket].step;
    const unit = isShare(metric) ? 0.01 : 1; // the least step of the axis
    const highest = points.reduce((most, point) => Math.max(most, point.height || 0, point.earlier?.height || 0), 4 * unit);
    Object.assign(this, { width, height, unit, from: points[0].from - margin, to: points.at(-1).from + margin, top: highest * 1.08 });
  }

  x(time) {
    return ((time - this.from) / (this.to - this.from)) * this.width;
  }

  y(value) {
    return (1 - value / this.top) * this.height;
  }
}

function timeTicks(scales, bucket) {
  const shortest = { week: DAY, month: MONTH }[bucket] ?? BUCKETS[bucket].step;
  const step = TIME_STEPS.find((one) => one >= shortest && scales.x(scales.from + one) >= TICK_SPACE.across) ?? TIME_STEPS.at(-1);
  const ticks = [];
  if (step < MONTH) {
    const unit = Math.min(step, DAY);
    for (let time = Math.ceil(scales.from / unit) * unit; time <= scales.to; time += step) {
      ticks.push([time, time % DAY ? timeOfDay(time) : clock(time, { day: "numeric", month: "short" })]);
    }
    return ticks;
  }
  const year = new Date(scales.from * 1000).getUTCFullYear();
  for (let month = 0, time = 0; (time = Date.UTC(year, month) / 1000) <= scales.to; month += step / MONTH) {
    if (time >= scales.from) ticks.push([time, clock(time, { month: "short", year: "numeric" })]);
  }
  return ticks;
}

function valueTicks(scales) {
  const least = Math.max((scales.top * TICK_SPACE.up) / scales.height, scales.unit);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((one) => one >= least);
  return Array.from({ length: Math.floor(scales.top / step) + 1 }, (_, index) => index * step);
}

// The stretches of neighbouring points that have a value and pass a test.
function stretches(points, test) {
  const found = [[]];
  points.forEach((point, index) => (point.height >= 0 && test(point, index) ? found.at(-1).push(point) : found.push([])));
  return found.filter((some) => some.length);
}

// The whole buckets are one line. A dashed one leads to those that the log or the view covers only in part.
// The earlier period is a grey line behind them.
function plot(points, { bucket, metric }, scales) {
  const place = (point) => `${scales.x(point.from).toFixed(1)},${scales.y(point.height).toFixed(1)}`;
  const line = (some) => `M${some.map(place).join(" ")}`;
  const area = (some) => `${line(some)}V${scales.height}H${scales.x(some[0].from)}Z`;
  const dot = (kind) => (point) => shape("circle", { class: kind, cx: scales.x(point.from), cy: scales.y(point.height), r: 3 });
  const wholes = stretches(points, (point) => !point.isPart);
  const nearParts = stretches(points, (_, index) => [-1, 0, 1].some((step) => points[index + step]?.isPart));
  const earlier = stretches(points.map(({ from, earlier }) => ({ from, height: earlier?.height })), () => true);
  const onAxis = (value) => (metric === "bytes" ? size(value) : isShare(metric) ? `${Math.round(100 * value)}%` : COMPACT.format(value));
  return [
    ...valueTicks(scales).flatMap((value) => [
      shape("path", { class: "rule", d: `M0,${Math.round(scales.y(value)) + 0.5}H${scales.width}` }),
      shape("text", { class: "value", x: -8, y: scales.y(value) + 4 }, onAxis(value)),
    ]),
    ...timeTicks(scales, bucket).map(([time, text]) => shape("text", { class: "time", x: scales.x(time), y: scales.height + 20 }, text)),
    shape("path", { class: "line earlier", d: earlier.map(line).join("") }),
    ...earlier.filter((some) => some.length === 1).flat().map(dot("dot earlier")),
    shape("path", { class: "area", d: stretches(points, () => true).map(area).join("") }),
    shape("path", { class: "line part", d: nearParts.map(line).join("") }),
    shape("path", { class: "line", d: wholes.map(line).join("") }),
    ...stretches(points, (point) => point.isPart).flat().map(dot("dot part")),
    ...wholes.filter((some) => some.length === 1 || points.length <= MOST_DOTS).flat().map(dot("dot")),
  ];
}
