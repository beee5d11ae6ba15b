// What each view of the page shows: tiles, which the chart can draw, smaller figures below them, and cards of panels.

const OF_OPERATIONS = { tiles: ["requests", "errors", "server_errors", "bytes"], facts: ["ips", "p50_ms", "p95_ms", "p99_ms"] };
// A card has a tab for each panel that has rows.
const SECTIONS = {
  overview: {
    tiles: ["visitors", "visits", "page_views", "bounce_rate", "conversions", "conversion_rate"],
    facts: ["views_per_visit", "confirmed_visitors", "downloads", "set_aside", "requests"],
    cards: {
      Sources: { sources: "Sources", channels: "Channels", campaigns: "Campaigns", referrers: "Referrers", search_terms: "Search terms" },
      Pages: { pages: "Pages", entry_pages: "Entry", exit_pages: "Exit", movers: "Up and down", downloads: "Downloads", site_search: "Searches" },
      Places: { countries: "Countries", cities: "Cities", networks: "Networks" },
      Devices: { devices: "Devices", browsers: "Browsers", systems: "Systems" },
      Goals: { goals: "Goals" },
    },
  },
  bots: {
    tiles: ["bot_requests", "bot_share", "set_aside"],
    facts: ["requests"],
    cards: {
      Bots: { bots: "Bots" },
      "Disguised bots": { set_aside: "Posing as browsers", providers: "Clouds, CDNs and VPNs" },
      AI: { ai_bots: "AI crawlers", ai_crawlers: "What they fetch", ai_visits: "Visits from assistants" },
    },
  },
  operations: {
    ...OF_OPERATIONS,
    cards: {
      Load: { routes: "Routes", requests: "Requests", slow_routes: "Slowest", bandwidth: "Bandwidth" },
      Clients: { clients: "Clients" },
      Responses: { statuses: "Statuses", hosts: "Hosts" },
      Failures: { server_errors: "Server errors", broken_links: "Broken links", not_found: "Not found", probes: "Probes" },
    },
  },
  requests: { ...OF_OPERATIONS, cards: {} },
};
const WIDE_CARDS = ["Goals", "AI", "Load", "Failures"];
// The comparison gives the rows of this one.
const MOVERS = { name: "movers", title: "Pages that rose and fell most", by: ["path"], metrics: ["page_views"], opens_to: [], always: [] };
const moversListing = (rows, note) => (rows.length ? { rows, metrics: MOVERS.metrics, note } : null);

// Figures that are one metric divided by another.
const RATIOS = {
  bounce_rate: ["bounces", "entries"],
  conversion_rate: ["conversions", "visits"],
  views_per_visit: ["page_views", "visits"],
  bot_share: ["bot_requests", "requests"],
};
const MEANINGS = { views_per_visit: "Page views divided by visits.", bot_share: "The share of all requests that bots made." };

const partsOf = (metric) => RATIOS[metric] ?? [metric];
const meaningOf = (outline, metric) => MEANINGS[metric] ?? outline.metrics[metric]?.meaning;

// It is NaN where there is nothing to divide by, and null where the log lacks what it needs.
function figureOf(metric, figures) {
  if (!RATIOS[metric] || (figures[metric] ?? null) !== null) return figures[metric];
  const [some, whole] = RATIOS[metric].map((name) => figures[name]);
  return some === null || whole === null ? null : whole ? some / whole : NaN;
}

// A section's tiles and smaller figures. Under a filter, a visit's other page views are missing from its average.
function figuresIn(section, { hasGoals, hasCondition }, isFiltered) {
  const applies = (metric) => (metric.startsWith("conversion") ? hasGoals : metric !== "views_per_visit" || !(isFiltered || hasCondition));
  return { tiles: SECTIONS[section].tiles.filter(applies), facts: SECTIONS[section].facts.filter(applies) };
}

// A panel from --panel gets a card of its own, among the operator's.
function cardsOf(section, panels) {
  const own = section === "operations" ? panels.filter(({ name }) => name.startsWith("by_")) : [];
  return [...Object.entries(SECTIONS[section].cards), ...own.map(({ name, title }) => [title, { [name]: title }])];
}

const panelsIn = (section, panels) => panels.filter(({ name }) => cardsOf(section, panels).some(([, tabs]) => Object.hasOwn(tabs, name)));
