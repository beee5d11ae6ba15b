// The view, which lives in the URL's fragment, and the controls that change it.

const HEADLINE = ["visitors", "visits", "page_views", "requests", "errors", "bytes"];
const SECONDARY = ["confirmed_visitors", "set_aside", "bot_requests", "server_errors", "ips", "p50_ms", "p95_ms", "p99_ms"];
const MOST_HOURLY_DAYS = 92;

function parseDay(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text ?? "") ? Date.parse(text) / 1000 / DAY : NaN;
}

function readView(data) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [first, last] = [data.days.day[0], data.days.day.at(-1)];
  const day = (name, otherwise) => (Number.isNaN(parseDay(fragment.get(name))) ? otherwise : parseDay(fragment.get(name)));
  const ends = [day("from", first), day("to", last)];
  const [from, to] = [Math.min(...ends), Math.max(...ends)];
  const days = Math.min(to, last) - Math.max(from, first) + 1;
  const buckets = Object.keys(BUCKETS).filter((name) => name !== "hour" || days <= MOST_HOURLY_DAYS);
  const logged = HEADLINE.filter((name) => data.whole[name][0] !== null);
  const chosen = logged.includes(fragment.get("metric")) ? fragment.get("metric") : null;
  const suiting = days <= 5 ? "hour" : days <= 120 ? "day" : days <= 730 ? "week" : "month";
  const bucket = buckets.includes(fragment.get("by")) ? fragment.get("by") : suiting;
  const usual = data.whole.page_views[0] ? (bucket === "hour" || !logged.includes("visitors") ? "page_views" : "visitors") : "requests";
  const metric = chosen ?? usual;
  // Visitors and visits are counted by day, so they have no hours.
  const interval = bucket === "hour" && !(metric in data.hours) ? "day" : bucket;
  return { from, to, host: data.hosts.indexOf(fragment.get("host")), bucket: interval, buckets, metric };
}

function change(choices) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(choices)) {
    if (value) fragment.set(name, value);
    else fragment.delete(name);
  }
  const { scrollX, scrollY } = window;
  location.hash = fragment.toString();
  scrollTo(scrollX, scrollY);
}

function presets(data) {
  const [first, last] = [data.days.day[0], data.days.day.at(-1)];
  const recent = [1, 7, 30, 90].filter((days) => days <= last - first);
  return [
    { name: "Whole period", from: first, to: last },
    ...recent.map((days) => ({ name: days > 1 ? `Last ${days} days` : "Last day", from: last - days + 1, to: last })),
  ];
}

function wireControls(data) {
  const options = (names) => names.map((name) => element("option", {}, name));
  byId("host").hidden = !data.hosts.length;
  byId("host").append(...options(["All hosts", ...data.hosts]));
  byId("host").onchange = (event) => change({ host: data.hosts[event.target.selectedIndex - 1] });
  byId("preset").append(...options(presets(data).map(({ name }) => name)), element("option", { disabled: "" }, "Custom"));
  byId("preset").onchange = ({ target: { selectedIndex } }) => {
    const { from, to } = presets(data)[selectedIndex];
    change(selectedIndex ? { from: isoDay(from), to: isoDay(to) } : { from: null, to: null });
  };
  for (const input of [byId("from"), byId("to")]) {
    [input.min, input.max] = [isoDay(data.days.day[0]), isoDay(data.days.day.at(-1))];
    input.onchange = () => input.validity.valid && change({ [input.id]: input.value });
  }
  for (const button of document.querySelectorAll("nav button")) {
    button.onclick = () => {
      const heading = byId(button.dataset.section).querySelector("h2");
      heading.focus();
      heading.scrollIntoView();
    };
  }
}

function showControls(data, view) {
  byId("period").textContent = span(view.from, view.to);
  byId("host").selectedIndex = view.host + 1;
  const preset = presets(data).findIndex(({ from, to }) => from === view.from && to === view.to);
  byId("preset").selectedIndex = preset < 0 ? presets(data).length : preset;
  for (const name of ["from", "to"]) if (document.activeElement !== byId(name)) byId(name).value = isoDay(view[name]);
  const button = (name) => {
    const click = () => change({ by: name, ...(name === "hour" && !(view.metric in data.hours) && { metric: null }) });
    return element("button", { type: "button", id: `by-${name}`, "aria-pressed": String(name === view.bucket), click }, label(name));
  };
  byId("buckets").replaceChildren(...view.buckets.map(button));
}

function changeNote(data, view, metric) {
  const periods = comparison(data, view);
  const [now, then] = periods ? [periods.now, periods.then].map((period) => totals(data, period)[metric]) : [];
  if (!then || now === null) return null;
  const percent = Math.round((100 * (now - then)) / then);
  const mood = !percent || metric === "bytes" ? "" : percent > 0 === (metric !== "errors") ? "good" : "bad";
  const title = [[now, periods.now], [then, periods.then]]
    .map(([value, { from, to }]) => `${figure(metric, value)} in ${span(from, to)}`)
    .join(", against ");
  const arrow = percent ? (percent > 0 ? "↑ " : "↓ ") : "";
  return element("small", { title }, element("b", { class: mood }, `${arrow}${NUMBER.format(Math.abs(percent))}%`), ` ${periods.words}`);
}

function showOverview(data, view) {
  const sums = totals(data, view);
  const tile = (metric) =>
    element(
      "button",
      {
        type: "button", id: `metric-${metric}`, title: data.metrics[metric].meaning,
        disabled: sums[metric] === null && "", "aria-pressed": String(metric === view.metric), click: () => change({ metric }),
      },
      element("span", {}, label(metric)),
      element("strong", { "data-metric": metric, "data-value": sums[metric] }, figure(metric, sums[metric])),
      changeNote(data, view, metric),
    );
  byId("headline").replaceChildren(...HEADLINE.map(tile));
  const fact = (name, text, title, marks = {}) => element("div", { title }, element("dt", {}, name), element("dd", marks, text));
  // The median says for all percentiles that durations are not logged.
  const isShown = (metric) => metric in sums && !(sums[metric] === null && ["p95_ms", "p99_ms"].includes(metric));
  const facts = SECONDARY.filter(isShown).map((metric) =>
    fact(label(metric), figure(metric, sums[metric]), data.metrics[metric].meaning, { "data-metric": metric, "data-value": sums[metric] }),
  );
  if (sums.visits) {
    facts.unshift(
      fact("Bounce rate", `${Math.round((100 * sums.bounces) / sums.visits)}%`, "The share of visits with one page view."),
      fact("Views per visit", (sums.page_views / sums.visits).toFixed(2), "Page views divided by visits."),
    );
  }
  byId("secondary").replaceChildren(...facts);
  byId("chart-title").textContent = `${label(view.metric)} by ${view.bucket}`;
}

function start(data) {
  for (const term of document.querySelectorAll("footer [data-metric]")) term.textContent = label(term.dataset.metric);
  if (!data.days.day.length) {
    document.querySelector("main").replaceChildren(element("p", { class: "notice" }, "There are no requests to show."));
    for (const part of document.querySelectorAll("nav, .controls")) part.hidden = true;
    byId("period").textContent = "No requests";
    return;
  }
  const cards = [...data.panels.map((panel) => [panel.section, new PanelCard(data, panel)]), ["operations", new HeatMap(data)]];
  for (const [section, card] of cards) byId(section).querySelector(".grid").append(card.node);
  const chart = () => {
    const view = readView(data);
    drawChart(series(data, view, view.bucket, view.metric), view.bucket, view.metric);
  };
  const show = () => {
    const [view, focused] = [readView(data), document.activeElement.id];
    showControls(data, view);
    showOverview(data, view);
    for (const [, card] of cards) card.show(view);
    for (const button of document.querySelectorAll("nav button")) {
      const section = byId(button.dataset.section);
      button.hidden = section.hidden = !section.querySelector(".card:not([hidden])");
    }
    chart();
    if (focused) byId(focused)?.focus({ preventScroll: true });
  };
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    chart();
  };
  byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  document.documentElement.classList.toggle("dark", prefersDark.matches);
  wireControls(data);
  addEventListener("hashchange", show);
  addEventListener("resize", chart);
  matchMedia("print").onchange = chart;
  show();
}

loadData().then((data) => {
  start(data);
  document.body.dataset.ready = "";
});
