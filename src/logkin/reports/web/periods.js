// Periods, and how much of one the log covers. A period is { from, to }, and ends before `to`.

const LAST_DAYS = [1, 7, 30, 90];
const FIRST_DAYS = 30; // that a longer log opens on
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

// The same day of another month, or that month's last.
function monthsLater(time, months) {
  const date = new Date(time * 1000);
  const start = (later) => Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + later) / 1000;
  return Math.min(start(months) + (time - start(0)), start(months + 1) - DAY);
}

const monthOf = (time) => ({ from: BUCKETS.month.start(time), to: monthsLater(BUCKETS.month.start(time), 1) });

// A period moved by its own length. Whole months move by the calendar.
function shifted({ from, to, isMonths }, steps) {
  const move = (time) => (isMonths ? monthsLater(time, steps * Math.round((to - from) / (30.44 * DAY))) : time + steps * (to - from));
  return { from: move(from), to: move(to) };
}

// How often the clocks show the times of a short period: twice when they go back, and never when they go forward.
function timesShown({ shifts }, period) {
  return shifts.reduce((times, shift) => times + ((shift[2] - 1) * overlap(period, shift)) / (period.to - period.from), 1);
}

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
    return { name: days > 1 ? `Last ${days} days` : isLive && from === midnight(now - 1) ? "Today" : "Last day", from, to: whole.to, choices: { from: isoDay(from), to: null } };
  });
  return [
    isLive && { name: "Now", from: now - 30 * MINUTE, to: now, choices: { from: "now", to: null } },
    ...recent,
    { name: "Whole period", ...whole, choices: { from: "start", to: null } },
    coverage.strays > 0 && { name: "With stray lines", ...everything, choices: periodChoices(everything) },
  ].filter(Boolean);
}

// A view's period as `now`, and the one before it as `then`. If the first is unfinished, both end at the same point.
// Null unless the log covers both.
function comparedPeriods({ coverage }, view) {
  const to = view.isMonths ? view.to : Math.min(view.to, wholeDays(coverage.traffic).to);
  const [now, then] = [{ from: view.from, to }, shifted(view, -1)];
  then.to -= view.to - to;
  if (to > coverage.full[1]) [now.to, then.to] = [coverage.end, Math.min(then.to, then.from + coverage.end - now.from)];
  return now.to > now.from && !view.isRecent && isCovered(coverage, now) && isCovered(coverage, then) ? { now, then } : null;
}

// A point for each bucket. `figures` has those with requests, by their starts. Without data, a value is undefined.
// An hour that comes twice is drawn at the mean of the two, and one that the clocks skip is left out.
function pointsOf({ coverage, now }, view, figures, before) {
  const ends = view.isRecent ? [coverage.traffic[0], now] : coverage.traffic; // a followed log covers its silence too
  const { start, step } = BUCKETS[view.bucket];
  const valueOf = (found, hasData) => (found ? figureOf(view.metric, found) : !hasData ? undefined : view.metric in RATIOS ? NaN : 0);
  const pointOf = (period, value) => {
    const times = step < DAY ? timesShown(coverage, period) : 1;
    return { ...period, times, value, height: times && Number.isFinite(value) ? value / (view.metric in RATIOS ? 1 : times) : NaN };
  };
  const earlierPoint = (from, seen) => {
    const shift = before.now.from - before.then.from;
    const period = { from: seen.from - shift, to: Math.min(seen.to - shift, wholeDays([0, before.then.to]).to) };
    if (period.from >= period.to || period.to > before.then.to) return null;
    return pointOf(period, valueOf(before.series.get(from), missing(coverage, period) < period.to - period.from));
  };
  const points = [];
  for (let from = start(view.drawn.from); from < view.drawn.to; from = start(from + step)) {
    const period = { from, to: start(from + step) };
    const seen = { from: Math.max(from, view.from), to: Math.min(period.to, view.to) };
    const point = pointOf(period, valueOf(figures.get(from), covered(coverage, seen, ends) > 0));
    const isWhole = covered(coverage, seen, view.isRecent ? ends : coverage.full) >= NEARLY_ALL * (period.to - from);
    const isPart = point.value !== undefined && (!isWhole || period.to === now);
    if (point.times || from + step >= view.drawn.to) points.push({ ...point, isPart, earlier: before && earlierPoint(from, seen) });
  }
  return points;
}
