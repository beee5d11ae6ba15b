// A table as a CSV file that a spreadsheet only shows. The rules are those of files/cells.py, which gives their reasons.

const PLAIN_NUMBER = /^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$/;
const FORMULA = /^[ "\u00a0\u3000]*[=+@\uff1d\uff0b\uff0d\uff20-]/;
const BOTS_LINK = /^ ?\+ ?(?:(?:https?:\/\/|[A-Za-z0-9_.-]+@)[^ |!(]*(?:[ )]|$)|[A-Za-z0-9_./-]+\))/;

function withoutFormulas(text) {
  if (PLAIN_NUMBER.test(text)) return text;
  const asText = (part, start) => (FORMULA.test(part) && !(start > 0 && BOTS_LINK.test(part)) ? `'${part}` : part);
  return text.replace(/[^;\t\r\n]+/g, asText).replace(/^[\t\r\n]/, "'$&");
}

function csvCell(value) {
  const text = withoutFormulas(String(value ?? "").replace(/[^\t\r\n]+/g, inert));
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// The file's name and its last columns say what the rows cover.
function saveCsv(outline, view, panel, { rows, other, metrics }, search) {
  const host = outline.hosts[view.host];
  const about = Object.entries({
    ...periodChoices(view),
    for_host: host,
    filters: view.filters.map((filter) => filter.join("=")).join(" "),
    search,
  }).filter(([, value]) => value);
  const line = (keys, figures) => [
    ...keys,
    ...metrics.map((name) => (name.endsWith("_seen") && figures[name] ? plainTime(figures[name]) : Number.isNaN(figures[name]) ? null : figures[name])),
    ...about.map(([, value]) => value),
  ];
  const lines = [
    [...panel.by, ...metrics.map((name) => (name === "before" ? `${metrics[0]}_before` : name)), ...about.map(([name]) => name)],
    ...rows.map((row) => line(row.keys.map((key, index) => keyValue(panel.by[index], key, outline)), row.figures)),
    ...(other ? [line(panel.by.map((_, index) => (index ? "" : "(other)")), other)] : []),
  ];
  const text = lines.map((cells) => cells.map(csvCell).join(",") + "\n").join("");
  const name = [panel.name, byId("title").textContent, isoDay(view.from), isoDay(view.to - 1)].join("-");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: `${name.replace(/[^\w.-]+/g, "_")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}
