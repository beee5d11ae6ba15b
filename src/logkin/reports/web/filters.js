// The live page's filters. One is a pair such as ["is.path", "/pricing"], as the URL and the API have it.

const asParameter = (value) => String(value ?? "");

// Excluded values add up. A kept value takes the place of the column's other filters, unless it `adds` to them.
function filterChoices(verb, pairs, adds = verb === "not") {
  const choices = {};
  for (const [column, value] of pairs) {
    const [name, text] = [`${verb}.${column}`, asParameter(value)];
    const others = (key) => fragment().getAll(key).filter((one) => one !== text);
    choices[name] = [...(choices[name] ?? (adds ? others(name) : [])), text];
    choices[`${verb === "is" ? "not" : "is"}.${column}`] = adds ? others(`${verb === "is" ? "not" : "is"}.${column}`) : null;
  }
  return choices;
}

const keep = (pairs) => change(filterChoices("is", pairs));
const exclude = (pairs) => change(filterChoices("not", pairs));

// What a row does: a click keeps all its keys, and the minus excludes its main one.
function rowChooser(panel, row, columns, main) {
  const pairs = [...columns.map((column, index) => [panel.chooses || column, row.values[index]]), ...(panel.implies ?? [])];
  const choose = () => change({ ...filterChoices("is", pairs), ...filterChoices("not", panel.excludes ?? []) });
  const verified = row.keys[panel.by?.indexOf("is_verified")] ?? null;  // a fake's row is apart from its crawler's
  if (verified !== null) pairs.push(["is_verified", verified]);
  const leaveOut = () => exclude([pairs[main]]);
  return { keep: (event) => (event.altKey || event.shiftKey ? leaveOut() : choose()), exclude: leaveOut };
}

// One hour is zoomed into. The same hour of several weeks is a filter.
function chooseHours(hours, day, hour) {
  if (hours.length === 1) zoom({ from: hours[0], to: hours[0] + HOUR });
  else keep([["weekday", day], ["hour_of_day", hour]]);
}

function chooseCause(incident) {
  zoom(incident, { ...filterChoices("is", incident.filters), metric: chartedFor(incident), show: "requests" });
}

// For a value that no row shows, such as a `status_class` of 5xx.
function wireFilterForm(columns, suggestionsFor) {
  const form = byId("filter-form");
  const { column, verb, value } = form.elements;
  column.append(...columns.map((name) => element("option", { selected: name === "path" && "" }, name)));
  byId("add-filter").onclick = () => {
    form.hidden = !form.hidden;
    column.focus();
  };
  value.onfocus = () => {
    const known = new Set(suggestionsFor(column.value).filter((one) => one !== null));
    patch(byId("filter-values"), ...[...known].map((one) => element("option", { value: one })));
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    change(filterChoices(verb.value, [[column.value, column.value === "method" ? value.value.toUpperCase() : value.value]], true));
    [form.hidden, value.value] = [true, ""];
  };
}

function readableValue(column, text) {
  try {
    return /path$|_page$|^route$|^url$/.test(column) && column !== "readable_path" ? decodeURIComponent(text) : text;
  } catch {
    return text;
  }
}

function showChips(outline, filters) {
  const chip = ([name, text]) => {
    const [, verb, column] = name.match(FILTER);
    const value = keyText(column, text === "" ? null : readableValue(column, text), outline);
    const without = { [name]: fragment().getAll(name).filter((one) => one !== text) };
    const reverse = () => change(filterChoices(verb === "is" ? "not" : "is", [[column, text]], true));
    return element(
      "span", { class: `chip ${verb}` },
      `${inert(label(column))} `,
      button({ class: "link", title: verb === "is" ? "Exclude it instead" : "Keep it instead", click: reverse }, verb === "is" ? "is" : "is not"),
      " ",
      element("bdi", { title: value }, value),
      iconButton("remove", `Remove the filter on ${value}`, () => change(without)),
    );
  };
  const clear = () => change(Object.fromEntries(filters.map(([name]) => [name, null])));
  const hint = element("span", { class: "note" }, "Click a row to filter by it.");
  patch(byId("chips"), ...filters.map(chip), filters.length ? button({ class: "link", click: clear }, "Clear") : hint);
}

function showCommand(command, isUpdate) {
  const code = element("code", { id: "command" }, command ?? "");
  // A page on plain HTTP from another machine has no clipboard.
  const copy = () => (navigator.clipboard ? navigator.clipboard.writeText(command) : getSelection().selectAllChildren(byId("command")));
  byId("command-bar").hidden = !command;
  draw(byId("command-bar"), isUpdate, code, button({ class: "link", click: copy }, "Copy"));
}
