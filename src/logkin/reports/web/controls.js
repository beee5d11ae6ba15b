// The controls that change the view, and the theme.

const THEME_KEY = "logkin-theme";

function wireControls({ outline }) {
  byId("host").onchange = (event) => change({ [hostChoice(outline)]: outline.hosts[event.target.selectedIndex - 1] });
  for (const tab of document.querySelectorAll("nav button")) {
    tab.onclick = () => {
      change({ show: tab.dataset.section, metric: null });
      scrollTo(0, 0);
    };
  }
  // The tables' heads stick below the part of the bar that stays in sight.
  const bar = byId("bar");
  const measure = () => document.documentElement.style.setProperty("--bar-height", `${bar.offsetHeight + (parseInt(getComputedStyle(bar).top) || 0)}px`);
  new ResizeObserver(measure).observe(bar);
}

function showControls(outline, view, isUpdate) {
  const host = outline.hosts[view.host];
  const { dataset } = byId("title");
  patch(byId("title"), host ? inert(host) : dataset.title);
  draw(byId("period"), isUpdate, span(view));
  byId("host").hidden = !outline.hosts.length;
  patch(byId("host"), ...["All hosts", ...outline.hosts].map((name) => element("option", {}, inert(name))));
  byId("host").selectedIndex = view.host + 1;
  for (const tab of document.querySelectorAll("nav button")) {
    tab.hidden = !hasSection(outline, tab.dataset.section);
    tab.setAttribute("aria-current", tab.dataset.section === view.section);
  }
  const choice = (name) => {
    const lacksMetric = BUCKETS[name].step < DAY && !isHourly(outline, view.metric);
    const click = () => change({ by: name, ...(lacksMetric && { metric: null, show: view.section }) });
    return button({ id: `by-${name}`, "aria-pressed": String(name === view.bucket), click }, label(name));
  };
  patch(byId("buckets"), ...view.buckets.map(choice));
}

// A browser may keep no storage for a file.
function savedTheme(theme) {
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    return localStorage.getItem(THEME_KEY);
  } catch {
    return theme;
  }
}

function wireTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const apply = (theme) => document.documentElement.classList.toggle("dark", theme ? theme === "dark" : prefersDark.matches);
  byId("theme").onclick = () => apply(savedTheme(document.documentElement.classList.contains("dark") ? "light" : "dark"));
  prefersDark.onchange = () => apply(savedTheme());
  apply(savedTheme());
}
