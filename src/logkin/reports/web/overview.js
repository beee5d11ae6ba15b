// The tiles with their changes, the smaller figures below the chart, and the notices.

const LEFT_OUT = {
  user_agent: "This log has no user agents, so bots cannot be told from people, and browsers, systems and devices are left out.",
  referrer: "This log has no referrers, so channels, referring sites and broken links are left out.",
};
const BAD_NEWS = ["bounce_rate", "errors", "server_errors"]; // if they rise
const NEUTRAL = ["requests", "bytes", "bot_requests", "bot_share", "set_aside"];

// An arrow and the change: of a count in percent, or `inFull`, and of a rate in points.
function changeMark(metric, now, then, inFull = false) {
  if (!Number.isFinite(now) || !Number.isFinite(then) || !(now || then)) return null;
  const [isPoints, isNew] = [isShare(metric), !then && !isShare(metric) && !inFull];
  const amount = Math.abs(inFull ? now - then : isPoints ? Math.round(1000 * (now - then)) / 10 : Math.round((100 * (now - then)) / then));
  const mood = !amount || NEUTRAL.includes(metric) ? "" : now > then === BAD_NEWS.includes(metric) ? "bad" : "good";
  const arrow = amount ? (now > then ? "↑ " : "↓ ") : "";
  const shown = now && now < then && !inFull && !isPoints ? Math.min(amount, 99) : amount; // only 0 is down by 100%
  return element("b", { class: `change ${mood}` }, arrow + (isNew ? "from 0" : NUMBER.format(shown) + (inFull ? "" : isPoints ? " pt" : "%")));
}

// `before` is { now, then, totals }: the two compared periods and the earlier one's totals. There may be none.
function showOverview(outline, view, totals, before, isUpdate) {
  const hasData = totals.requests > 0 || view.isRecent || covered(outline.coverage, view) > 0;
  const shown = (tag, metric) => {
    const value = figureOf(metric, totals);
    const isKnown = hasData || value === null;
    return element(tag, { "data-metric": metric, "data-value": isKnown && !Number.isNaN(value) && value }, isKnown ? figure(metric, value) : NO_DATA);
  };
  const tile = (metric) => {
    const [now, then] = [figureOf(metric, totals), before && figureOf(metric, before.totals)];
    const mark = changeMark(metric, now, then);
    return button(
      {
        id: `metric-${metric}`, title: meaningOf(outline, metric), disabled: now === null && "",
        "aria-pressed": String(metric === view.metric), click: () => change({ metric }),
      },
      element("span", {}, label(metric)),
      shown("strong", metric),
      mark && element("small", {}, mark, (then || isShare(metric)) && ` from ${figure(metric, then)}` || null),
    );
  };
  draw(byId("headline"), isUpdate, ...view.tiles.map(tile));
  draw(byId("compared"), isUpdate, ...comparedInWords(outline, view, before));

  // The median says for all percentiles that durations are not logged.
  const isShown = (metric) => figureOf(metric, totals) !== undefined && !(totals[metric] === null && ["p95_ms", "p99_ms", "set_aside"].includes(metric));
  const name = (metric) => (metric === "p50_ms" ? (totals[metric] === null ? "Durations" : "Median duration") : label(metric));
  const fact = (metric) => element("div", { title: meaningOf(outline, metric) }, element("dt", {}, name(metric)), shown("dd", metric));
  draw(byId("secondary"), isUpdate, ...view.facts.filter(isShown).map(fact));
}

function comparedInWords(outline, view, before) {
  if (!before) {
    const lacksEarlier = (outline.hasPeriod || view.from > outline.coverage.traffic[0]) && !view.isRecent && !comparedPeriods(outline, view);
    return lacksEarlier ? ["No comparison: the log lacks part of this period or of the one before."] : [];
  }
  const gap = missing(outline.coverage, before.now, before.then);
  const outage = gap ? `. The log has no data for ${gap < 2 * HOUR ? plural(gap / MINUTE, "minute") : plural(Math.round(gap / HOUR), "hour")} of these.` : "";
  return [`${span(before.now)}, against `, element("span", { class: "earlier-period" }, span(before.then)), outage];
}

function showNotices(outline, view, isUpdate) {
  const { coverage } = outline;
  const notices = [...outline.notices, ...(coverage ? outline.lacks.map((field) => LEFT_OUT[field]) : [])].filter(Boolean).map((text) => [text]);
  if (view && coverage.strays && (view.from > coverage.everything[0] || view.to < coverage.everything[1])) {
    const all = wholeDays(coverage.everything);
    const text = `Outside the log's traffic: ${plural(coverage.strays, "request")} with a stray date. With them it runs ${span(all)}. `;
    notices.push([text, button({ click: () => zoom(all) }, "Show everything")]);
  }
  draw(byId("notices"), isUpdate, ...notices.map((parts) => element("p", { class: "notice" }, ...parts)));
}
