// Words, numbers and elements. Text reaches the page only through `element`, so it is never markup.

const DAY = 86400;
const LABELS = {
  ips: "Addresses", ip: "Client", os: "System", asn: "Network", bot_kind: "Kind", bot_reason: "Reason",
  bot_requests: "Bot requests", bytes: "Bandwidth", referrer_domain: "Domain", peak_per_minute: "Peak/min",
  utm_campaign: "Campaign", utm_source: "Source", p50_ms: "Median", p95_ms: "p95", p99_ms: "p99",
};
const NOT_LOGGED = "not logged";
const REGIONS = new Intl.DisplayNames(["en"], { type: "region" });

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

const label = (name) =>
  Object.hasOwn(LABELS, name) ? LABELS[name] : name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

const NUMBER = new Intl.NumberFormat("en-US");
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

// Times are the report's own clock, so they are shown as if in UTC.
const clock = (seconds, options) => new Date(seconds * 1000).toLocaleString("en-GB", { timeZone: "UTC", ...options });
const isoDay = (day) => new Date(day * DAY * 1000).toISOString().slice(0, 10);
const longDay = (day) => clock(day * DAY, { day: "numeric", month: "short", year: "numeric" });
const span = (from, to) => (from === to ? longDay(from) : `${longDay(from)} – ${longDay(to)}`);
const isoTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");

function figure(metric, value) {
  if (value === undefined) return "–";
  if (value === null) return NOT_LOGGED;
  if (metric === "bytes") return size(value);
  if (metric.endsWith("_seen")) return isoTime(value).slice(0, 16);
  if (metric.endsWith("_ms")) return value < 1000 ? `${NUMBER.format(value)} ms` : `${NUMBER.format(value / 1000)} s`;
  return NUMBER.format(value);
}

function keyText(column, value, { masked, whole }) {
  const lacksStatuses = whole.errors[0] === null;
  if (value === null && (column === "channel" || column === "kind" || (column === "status" && lacksStatuses))) return `(${NOT_LOGGED})`;
  if (value === null) return column === "path" || column === "route" ? "(not HTTP)" : "(none)";
  if (column === "ip" && masked) return value + (value.includes(":") ? "/48" : "/24");
  if (column === "country" && /^[A-Z]{2}$/.test(value)) return REGIONS.of(value);
  if (column === "asn") return `AS${value}`;
  // Control and direction characters could hide or reorder what stands beside them.
  return String(value).replace(/[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}
