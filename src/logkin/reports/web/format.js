// Words, numbers and times. A time is the report's own clock in seconds since 1970, so it is shown as if in UTC.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const LABELS = {
  ips: "Addresses", ip: "Client", os: "System", asn: "Network", bot_kind: "Kind", bot_reason: "Reason",
  bytes: "Bandwidth", referrer_domain: "Referrer", referrer_page: "Linked from", peak_per_minute: "Peak/min",
  utm_campaign: "Campaign", utm_source: "Tagged source", p50_ms: "Median", p95_ms: "p95", p99_ms: "p99",
  entry_source: "Source", disallowed: "Against robots.txt", visits_sent: "Visits sent",
  entries: "Visits", visit_goals: "Goal", entry_path: "Entry page", exit_path: "Exit page", entry_channel: "Channel",
  set_aside: "Bots posing as browsers", confirmed_visitors: "Visitors who loaded images or styles",
  bot_requests: "Bot requests", bot_share: "Share of all requests",
  hour_of_day: "Hour", user_agent: "Agent", url: "URL",
};
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const NOT_LOGGED = "not logged";
const NO_DATA = "no data";
const REGIONS = new Intl.DisplayNames(["en"], { type: "region" });
const NUMBER = new Intl.NumberFormat("en-US");
const DAYS = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", day: "numeric", month: "short", year: "numeric" });
const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

const label = (name) =>
  Object.hasOwn(LABELS, name) ? LABELS[name] : name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
const plural = (count, noun) => `${NUMBER.format(count)} ${noun}${count === 1 ? "" : "s"}`;

// Control and direction characters could hide or reorder what stands beside them.
const inert = (text) => String(text).replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, "\ufffd");

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

const dayOf = (time) => Math.floor(time / DAY);
const midnight = (time) => dayOf(time) * DAY;
const isoTime = (time) => new Date(time * 1000).toISOString().slice(0, 19);
const isoDay = (time) => isoTime(time).slice(0, 10);
const plainTime = (time) => isoTime(time).replace("T", " ");
const timeOfDay = (time) => isoTime(time).slice(11, 16);
const clock = (time, options) => new Date(time * 1000).toLocaleString("en-GB", { timeZone: "UTC", ...options });
const longDay = (time) => DAYS.format(time * 1000);

// A period, which ends before `to`.
function span({ from, to }) {
  const isOneDay = dayOf(from) === dayOf(to - 1);
  if (!(isOneDay || from % DAY || to % DAY)) return DAYS.formatRange(from * 1000, (to - 1) * 1000).replace(/\s*–\s*/, " – ");
  const start = longDay(from) + (from % DAY || (isOneDay && to % DAY) ? ` ${timeOfDay(from)}` : "");
  if (isOneDay) return from % DAY || to % DAY ? `${start} – ${to % DAY ? timeOfDay(to) : "24:00"}` : start;
  return `${start} – ${longDay(to - 1)}${to % DAY ? ` ${timeOfDay(to)}` : ""}`;
}

const isShare = (metric) => /_(rate|share)$/.test(metric);

function figure(metric, value) {
  if (value === undefined || Number.isNaN(value)) return "–";
  if (value === null) return NOT_LOGGED;
  if (isShare(metric)) return `${(100 * value).toFixed(metric === "conversion_rate" ? 1 : 0)}%`;
  if (metric === "views_per_visit") return value.toFixed(2);
  if (metric === "bytes") return size(value);
  if (metric.endsWith("_seen")) return plainTime(value).slice(0, 16);
  if (metric.endsWith("_ms")) return value < 1000 ? `${NUMBER.format(value)} ms` : `${NUMBER.format(value / 1000)} s`;
  return NUMBER.format(value);
}

// A key as it is exported: exact, but never blank, and with the size of a network.
function keyValue(column, value, { masked, lacks, unloggedKeys }) {
  const isUnlogged = column === "channel" || column === "kind" || lacks.includes(column) || unloggedKeys?.includes(column);
  if (value === null) return isUnlogged ? `(${NOT_LOGGED})` : column === "path" || column === "route" ? "(not HTTP)" : "(none)";
  const isNetwork = masked && (column === "ip" || column === "peer_ip") && /^[\d.]+\.0$|::$/.test(value);
  return isNetwork ? value + (value.includes(":") ? "/48" : "/24") : String(value);
}

const flag = (country) => String.fromCodePoint(...[...country].map((letter) => 0x1f1a5 + letter.charCodeAt(0)));

function keyText(column, value, outline) {
  if (column === "country" && /^[A-Z]{2}$/.test(value)) return `${flag(value)} ${REGIONS.of(value)}`;
  if (value === null && ["country", "city", "asn"].includes(column) && !outline.unloggedKeys.includes(column)) return "Unknown";
  return column === "asn" && value !== null ? `AS${value}` : inert(keyValue(column, value, outline));
}
