// Periods, and how much of one the log covers. A period is { from, to }, and ends before `to`.

const LAST_DAYS = [1, 7, 30, 90];
const NEARLY_ALL = 0.98;

const weekday = (time) => (dayOf(time) + 3) % 7; // 0 is Monday
const wholeDays = ([from, to]) => ({ from: midnight(from), to: midnight(to - 1) + DAY });
const overlap = ({ from, to }, [start, end]) => Math.max(0, Math.min(to, end) - Math.max(from, start));

// For each interval: the start of the bucket that holds a time, a step that lands in the next, and its longest period.
const BUCKETS = {
  minute: { start: (time) => time - (time % MINUTE), step: MINUTE, longest: 2 * DAY, suits: 4 * HOUR },
  hour: { start: (time) => time - (time % HOUR), step: HOUR, longest: 92 * DAY, suits: 5 * DAY },
  day: { start: midnight, step: DAY, longest: 3660 * DAY, suits: 120 * DAY },
  week: { start: (time) => midnight(time) - weekday(time) * DAY, step: 7 * DAY, longest: 36600 * DAY, suits: 730 * DAY },
  month: {
    start: (time) => midnight(time) - (new Date(time * 1000).getUTCDate() - 1) * DAY,
    step: 31 * DAY, longest: Infinity, suits: Infinity,
  },
};

// The seconds of a period that lie between these ends of the log, and in no gap.
function covered(coverage, period, ends = coverage.traffic) {
  return coverage.gaps.reduce((seconds, gap) => seconds - overlap(period, gap), overlap(period, ends));
}

// An outage does not count against it, unless it takes most of the period.
function isCovered(coverage, period) {
  const length = period.to - period.from;
  return overlap(period, coverage.full) >= NEARLY_ALL * length && covered(coverage, period, coverage.full) > length / 2;
}

// The seconds of these periods that lie in gaps.
const missing = ({ gaps }, ...periods) => periods.flatMap((period) => gaps.map((gap) => overlap(period, gap))).reduce((a, b) => a + b, 0);

// Each has the choices that stand for it in the URL.
function presets({ coverage, isLive, now }) {
  const [whole, everything] = [wholeDays(coverage.traffic), wholeDays(coverage.everything)];
  const recent = LAST_DAYS.filter((days) => days * DAY < whole.to - whole.from).map((days) => {
    const from = whole.to - days * DAY;
    return { name: days > 1 ? `Last ${days} days` : "Last day", from, to: whole.to, choices: { from: isoDay(from), to: null } };
  });
  return [
    { name: "Whole period", ...whole, choices: { from: null, to: null } },
    isLive && { name: "Now", from: now - 30 * MINUTE, to: now, choices: { from: "now", to: null } },
    ...recent,
    coverage.strays > 0 && { name: "With stray lines", ...everything, choices: periodChoices(everything) },
  ].filter(Boolean);
}

// The period to compare a view with: as long, just before it, and cut at the same time if the view's is unfinished.
function periodBefore({ coverage }, view) {
  const to = Math.min(view.to, wholeDays(coverage.traffic).to);
  const now = { from: view.from, to: to > coverage.full[1] ? coverage.end : to };
  const then = { from: now.from - (to - view.from), to: now.to - (to - view.from) };
  return now.to > now.from && !view.isRecent && isCovered(coverage, now) && isCovered(coverage, then) ? then : null;
}

// A point for each bucket. `values` has those with requests, by their starts. Without data, a value is undefined.
function pointsOf({ coverage, now }, view, values) {
  const ends = view.isRecent ? [coverage.traffic[0], now] : coverage.traffic; // a followed log covers its silence too
  const { start, step } = BUCKETS[view.bucket];
  const points = [];
  for (let from = start(view.drawn.from); from < view.drawn.to; from = points.at(-1).to) {
    const period = { from, to: start(from + step) };
    const seen = { from: Math.max(from, view.from), to: Math.min(period.to, view.to) };
    const value = values.has(from) ? values.get(from) : covered(coverage, seen, ends) > 0 ? 0 : undefined;
    const isWhole = covered(coverage, seen, view.isRecent ? ends : coverage.full) >= NEARLY_ALL * (period.to - from);
    points.push({ ...period, value, isPart: value !== undefined && (!isWhole || period.to === now) });
  }
  return points;
}
