// The view: all that the reader has chosen, as one value. It lives in the URL's fragment, so a link keeps it.

const FILTER = /^(is|not)\.(.+)$/s;

const fragment = () => new URLSearchParams(location.hash.slice(1));

// A day, or on the live page also a minute. As an end, a day stands for all of itself.
function parseTime(text, { isEnd, isLive }) {
  const isDay = /^\d{4}-\d\d-\d\d$/.test(text ?? "");
  const time = isDay || (isLive && /^[\d-]{10}T\d\d:\d\d$/.test(text ?? "")) ? Date.parse(`${text}${isDay ? "" : "Z"}`) / 1000 : NaN;
  return time >= -DAY && time < Date.UTC(2200, 0, 2) / 1000 ? time + (isDay && isEnd ? DAY : 0) : null;
}

function periodChoices({ from, to }) {
  const text = (time) => isoTime(time).slice(0, 16);
  return from % DAY || to % DAY ? { from: text(from), to: text(to) } : { from: isoDay(from), to: isoDay(to - 1) };
}

// `drawn` is the part that the chart shows. `since` and `until` say the period to the server, where it has an end.
function readPeriod({ coverage, isLive, now, recent, hasPeriod }, chosen) {
  if (isLive && chosen.get("from") === "now") {
    const period = { from: now - 30 * MINUTE, to: now };
    return { ...period, drawn: period, since: recent, until: coverage.everything[1] > now + DAY ? isoTime(now + DAY) : null, isRecent: true };
  }
  const whole = wholeDays(coverage.traffic);
  const opensOnLastDays = !(hasPeriod || chosen.has("from") || chosen.has("to")) && whole.to - whole.from > FIRST_DAYS * DAY;
  const start = opensOnLastDays ? whole.to - FIRST_DAYS * DAY : parseTime(chosen.get("from"), { isLive });
  const end = parseTime(chosen.get("to"), { isEnd: true, isLive });
  const from = start ?? Math.min(whole.from, midnight((end ?? Infinity) - 1) || whole.from);
  const to = end ?? Math.max(whole.to, midnight(from) + DAY);
  const drawn = { from: start ?? (from < whole.from ? from : coverage.traffic[0]), to: end ?? (to > whole.to ? to : coverage.traffic[1]) };
  return {
    from, to,
    isMonths: [start, end].every((time) => time !== null && time === BUCKETS.month.start(time)),
    drawn: drawn.from < drawn.to ? drawn : { from, to },
    since: start !== null || coverage.everything[0] < from ? isoTime(from) : null,
    until: end !== null || coverage.everything[1] > to ? isoTime(to) : null,
  };
}

// A site that is mostly an API opens with its routes.
const firstSection = ({ isApi, hasPageViews }) => (isApi || !hasPageViews ? "operations" : "overview");
const hasSection = ({ isLive, lacks }, name) => Object.hasOwn(SECTIONS, name) && (name === "requests" ? isLive : name !== "bots" || !lacks.includes("user_agent"));
const isHourly = ({ isLive, hours }, metric) => isLive || partsOf(metric).every((name) => name in hours); // a file has some by day only

const hostChoice = ({ isLive }) => (isLive ? "is.host" : "host"); // on the live page it is a filter like any other

function readView(outline) {
  const chosen = fragment();
  const period = readPeriod(outline, chosen);
  const length = period.drawn.to - period.drawn.from;
  const buckets = Object.keys(BUCKETS).filter((name) => length <= BUCKETS[name].longest && (outline.isLive || name !== "minute"));
  const bucket = buckets.includes(chosen.get("by")) ? chosen.get("by") : buckets.find((name) => length <= BUCKETS[name].suits);
  const isFine = BUCKETS[bucket].step < DAY;
  const filters = [...chosen].filter(([name]) => outline.isLive && FILTER.test(name));

  // A link that names only a metric opens the view that has it.
  const ofMetric = Object.keys(SECTIONS).find((name) => SECTIONS[name].tiles.includes(chosen.get("metric")));
  const section = [chosen.get("show"), ofMetric, firstSection(outline)].find((name) => hasSection(outline, name));
  const { tiles, facts } = figuresIn(section, outline, filters.length > 0);
  const logged = tiles.filter((metric) => !partsOf(metric).some((name) => outline.unlogged.includes(name)));
  const usual = isFine && !outline.isLive && logged.includes("page_views") ? "page_views" : (logged[0] ?? "requests");
  const metric = logged.includes(chosen.get("metric")) ? chosen.get("metric") : usual;
  return {
    ...period, section, tiles, facts, buckets, metric, filters,
    panels: panelsIn(section, outline.panels),
    isMetricChosen: metric === chosen.get("metric"),
    bucket: isFine && !isHourly(outline, metric) ? "day" : bucket,
    host: outline.hosts.indexOf(chosen.get(hostChoice(outline))),
  };
}

// Sets some choices, and takes out those that are null. A list gives a choice several values.
function change(choices) {
  const chosen = fragment();
  for (const [name, values] of Object.entries(choices)) {
    chosen.delete(name);
    for (const value of [values ?? []].flat()) chosen.append(name, value);
  }
  if (chosen.toString() === fragment().toString()) return;
  history.pushState(null, "", `#${chosen}`);
  dispatchEvent(new Event("viewchange"));
}

const zoom = (period, more = {}) => change({ ...periodChoices(period), by: null, ...more });

// A URL with its dates the wrong way round gets them in order.
function mendDates({ isLive }) {
  const [from, to] = [fragment().get("from"), fragment().get("to")];
  const [start, end] = [parseTime(from, { isLive }), parseTime(to, { isEnd: true, isLive })];
  if (start === null || end === null || start < end) return;
  const chosen = fragment();
  chosen.set("from", to);
  if (from === to) chosen.delete("to");
  else chosen.set("to", from);
  history.replaceState(null, "", `#${chosen}`);
}
