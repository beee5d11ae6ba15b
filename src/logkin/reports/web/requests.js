// The live page's list of requests, and the timeline of one client or one visit.

const MORE_REQUESTS = 100;
const TIMELINE_REQUESTS = 1000;

class RequestList {
  constructor(source) {
    Object.assign(this, { source, limit: MORE_REQUESTS });
    byId("more-requests").onclick = () => {
      this.limit = Math.min(2 * this.limit, MOST_ROWS);
      this.show(this.view, false);
    };
    this.keys = Object.fromEntries(["request-list", "timeline-list"].map((id) => [id, new ArrowKeys(byId(id))]));
    byId("close-timeline").onclick = () => byId("timeline").close();
    const resume = () => byId("request-pause").textContent && !byId("requests").hidden && !this.pauseReason() && this.show(this.view, true);
    addEventListener("scroll", resume);
    addEventListener("focusin", resume);
    byId("request-list").onpointerenter = (event) => (this.isPointedAt = event.pointerType === "mouse");
    byId("request-list").onpointerleave = () => {
      this.isPointedAt = false;
      resume();
    };
  }

  // New lines would push aside those that the reader has scrolled to, or is about to click.
  pauseReason() {
    if (byId("request-list").getBoundingClientRect().top < 0) return "Paused while you read. Scroll up for new requests.";
    if (byId("request-list").querySelector(":focus-visible")) return "Paused while the keyboard is in the list.";
    return this.isPointedAt ? "Paused while the pointer is on the list." : null;
  }

  async show(view, isUpdate) {
    this.view = view;
    const isPaused = () => {
      const reason = isUpdate && this.pauseReason();
      patch(byId("request-pause"), reason || null);
      return reason;
    };
    if (isPaused()) return;
    const found = await this.source.ask("requests", view, { limit: this.limit });
    if (!found || view !== this.view || isPaused()) return;
    patch(byId("request-count"), `${plural(found.count, "request")}, newest first`);
    draw(byId("request-list"), isUpdate, ...this.table(found.rows));
    this.keys["request-list"].update();
    byId("more-requests").hidden = found.rows.length >= Math.min(found.count, MOST_ROWS);
  }

  async openTimeline(column, value, title) {
    const found = await this.source.ask("requests", { filters: [[`is.${column}`, asParameter(value)]] }, { limit: TIMELINE_REQUESTS });
    if (!found) return;
    const reasons = [...new Set(found.rows.map((row) => row.bot_reason))];
    const verdicts = reasons.map((reason) => (reason ? `a bot (${reason})` : "a person")).join(", and as ");
    const extent = found.count > found.rows.length ? `The last ${NUMBER.format(found.rows.length)} of ` : "";
    const filter = () => keep([[column, value]]);
    patch(byId("timeline-title"), title);
    patch(byId("timeline-note"), `${extent}${plural(found.count, "request")}, oldest first. Judged as ${verdicts}. `, button({ class: "link", click: filter }, "Filter by it"));
    patch(byId("timeline-list"), ...this.table(found.rows.reverse()));
    this.keys["timeline-list"].update();
    if (!byId("timeline").open) byId("timeline").showModal();
  }

  table(rows) {
    const { outline } = this.source;
    const cell = (kind, text, ...more) => element("td", { class: kind, title: inert(text ?? "") }, element("bdi", {}, inert(text ?? "")), ...more);
    const link = (column, value, text, title) => button({ class: "link", title, click: () => this.openTimeline(column, value, title) }, text);
    const line = (row) => {
      const client = keyText("ip", row.ip, outline);
      const request = inert([row.method, (row.host ?? "") + (row.url ?? "(not HTTP)")].filter(Boolean).join(" "));
      return element(
        "tr", {},
        cell("tag time", plainTime(row.time)),
        element("td", { class: "client" }, link("ip", row.ip, client, `Timeline of ${client}`)),
        cell(`tag status-${String(row.status)[0]}`, row.status),
        element("td", { class: "key request", title: request }, button({ class: "link", click: () => keep([["path", row.path]]) }, element("bdi", {}, request))),
        cell("number minor", [row.bytes !== null && size(row.bytes), row.duration_ms !== null && figure("_ms", Math.round(row.duration_ms))].filter(Boolean).join(", ")),
        cell("key minor", row.referrer),
        cell("key minor agent", row.user_agent),
        element("td", { class: "verdict" }, row.bot_reason ? element("span", { class: "badge" }, `bot: ${row.bot_reason}`) : row.visit && link("visit", row.visit, "visit", `Timeline of visit ${row.visit}`)),
      );
    };
    const heads = ["Time", "Client", "Status", "Request", "Size", "Referrer", "Agent", "Who"].map((name) => element("th", { scope: "col", class: name === "Size" && "number" }, name));
    return [element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows.map(line))];
  }
}
