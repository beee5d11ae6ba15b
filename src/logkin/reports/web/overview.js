// The headline figures, the smaller ones below the chart, and the notices above them.

const SECONDARY = ["confirmed_visitors", "downloads", "set_aside", "bot_requests", "server_errors", "ips", "p50_ms", "p95_ms", "p99_ms"];
const LEFT_OUT = {
  user_agent: "This log has no user agents, so bots cannot be told from people, and browsers, systems and devices are left out.",
  referrer: "This log has no referrers, so channels, referring sites and broken links are left out.",
};

function changeNote(metric, now, before) {
  const then = before?.totals[metric];
  if ((then ?? null) === null || now === null || !(then || now)) return null;
  if (!then) return element("small", { title: `Against ${span(before.period)}` }, element("b", {}, "↑"), " from 0");
  const percent = Math.round((100 * (now - then)) / then);
  const mood = !percent || metric === "bytes" || metric === "requests" ? "" : percent > 0 === (metric !== "errors") ? "good" : "bad";
  const arrow = percent ? (percent > 0 ? "↑ " : "↓ ") : "";
  const change = element("b", { class: mood }, `${arrow}${NUMBER.format(Math.abs(percent))}%`);
  return element("small", { title: `Against ${span(before.period)}` }, change, ` from ${figure(metric, then)}`);
}

// `before` is { period, totals }, if the log covers an earlier period to compare with.
function showOverview(outline, view, totals, before, isUpdate) {
  const hasData = totals.requests > 0 || view.isRecent || covered(outline.coverage, view) > 0;
  const shown = (tag, metric) =>
    hasData || totals[metric] === null
      ? element(tag, { "data-metric": metric, "data-value": totals[metric] }, figure(metric, totals[metric]))
      : element(tag, { "data-metric": metric }, NO_DATA);
  const tile = (metric) =>
    button(
      {
        id: `metric-${metric}`, title: outline.metrics[metric].meaning, disabled: totals[metric] === null && "",
        "aria-pressed": String(metric === view.metric), click: () => change({ metric }),
      },
      element("span", {}, label(metric)),
      shown("strong", metric),
      changeNote(metric, totals[metric], before),
    );
  draw(byId("headline"), isUpdate, ...HEADLINE.map(tile));
  const lacksEarlier = view.from > outline.coverage.traffic[0] && !view.isRecent && !periodBefore(outline, view);
  const reason = lacksEarlier ? ". No comparison: the log lacks part of this period or of the one before." : "";
  const now = before && (before.chosen ?? { from: view.from, to: view.from + before.period.to - before.period.from });
  const gap = before && missing(outline.coverage, now, before.period);
  const outage = gap ? `. The log has no data for ${gap < 2 * HOUR ? plural(gap / MINUTE, "minute") : plural(Math.round(gap / HOUR), "hour")} of these.` : "";
  draw(byId("compared"), isUpdate, before ? `${span(now)}, against ${span(before.period)}${outage}` : span(view) + reason);

  const fact = (name, title, value) => element("div", { title }, element("dt", {}, name), value);
  // The median says for all percentiles that durations are not logged.
  const isShown = (metric) => metric in totals && !(totals[metric] === null && ["p95_ms", "p99_ms", "set_aside"].includes(metric));
  const facts = SECONDARY.filter(isShown).map((metric) => fact(metric === "p50_ms" && totals[metric] === null ? "Durations" : label(metric), outline.metrics[metric].meaning, shown("dd", metric)));
  if (totals.entries) {
    facts.unshift(fact("Bounce rate", "The share of visits with one page view.", element("dd", {}, `${Math.round((100 * totals.bounces) / totals.entries)}%`)));
  }
  if (totals.visits && !view.filters.length && !outline.hasCondition) {
    facts.unshift(fact("Views per visit", "Page views divided by visits.", element("dd", {}, (totals.page_views / totals.visits).toFixed(2))));
  }
  draw(byId("secondary"), isUpdate, ...facts);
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
