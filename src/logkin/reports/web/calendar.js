// The period's control: previous and next, and a dialog with the presets and a calendar that picks a range of days.

const DAY_MOVES = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };

class Calendar {
  // `cursor` is the day that has the keyboard, and whose month shows. `first` is the day that a range was begun with.
  constructor(source) {
    Object.assign(this, { source, view: null, cursor: 0, first: null, pointed: null, dialog: byId("calendar") });
    byId("pick-period").onclick = () => this.open();
    byId("close-calendar").onclick = () => this.dialog.close();
    this.dialog.onclick = ({ target }) => target === this.dialog && this.dialog.close();
    byId("days").onkeydown = (event) => this.press(event);
    for (const [name, steps] of Object.entries({ previous: -1, next: 1 })) {
      byId(`${name}-period`).onclick = () => this.canStep(steps) && change(periodChoices(shifted(this.view, steps)));
      byId(`${name}-month`).onclick = () => this.moveTo(monthsLater(this.cursor, steps));
    }
    byId("month").onclick = () => this.choose(periodChoices(monthOf(this.cursor)));
  }

  get days() {
    return wholeDays(this.source.outline.coverage.everything);
  }

  canStep(steps) {
    const { from, to } = this.days;
    return !(this.view.isRecent && steps > 0) && overlap(shifted(this.view, steps), [from, to]) > 0;
  }

  show(view) {
    this.view = view;
    patch(byId("pick-period"), this.presetOf(view)?.name ?? span(view));
    byId("previous-period").setAttribute("aria-disabled", !this.canStep(-1));
    byId("next-period").setAttribute("aria-disabled", !this.canStep(1));
    const whole = wholeDays(this.source.outline.coverage.traffic);
    const outside = this.source.outline.coverage.strays ? "are only stray lines" : "is no data";
    byId("range-note").hidden = view.isRecent || (view.from >= whole.from && view.to <= whole.to);
    patch(byId("range-note"), byId("range-note").hidden ? null : `The log covers only ${span(whole)}. Outside it there ${outside}.`);
  }

  presetOf({ from, to, isMonths }) {
    return isMonths ? null : presets(this.source.outline).find((one) => one.from === from && one.to === to);
  }

  open() {
    const chosen = this.presetOf(this.view)?.name;
    const preset = ({ name, choices }) => button({ "aria-pressed": String(name === chosen), click: () => this.choose(choices) }, name);
    patch(byId("presets"), ...presets(this.source.outline).map(preset));
    const { bottom, right } = byId("stepper").getBoundingClientRect();
    this.dialog.style.setProperty("--below", `${bottom + 6}px`);
    this.dialog.style.setProperty("--right", `${document.documentElement.clientWidth - right}px`);
    this.first = this.pointed = null;
    this.dialog.showModal();
    this.moveTo(midnight(this.view.to - 1));
    byId("days").querySelector("[tabindex='0']").focus();
  }

  choose(choices) {
    this.dialog.close();
    change({ ...choices, by: null });
  }

  // The two days of a range may come in any order.
  pick(day) {
    if (this.first !== null) return this.choose(periodChoices({ from: Math.min(this.first, day), to: Math.max(this.first, day) + DAY }));
    this.first = day;
    this.moveTo(day);
  }

  press(event) {
    const { cursor } = this;
    const others = { PageUp: monthsLater(cursor, -1), PageDown: monthsLater(cursor, 1), Home: monthOf(cursor).from, End: monthOf(cursor).to - DAY };
    const day = event.key in DAY_MOVES ? cursor + DAY_MOVES[event.key] * DAY : others[event.key];
    if (day === undefined) return;
    event.preventDefault();
    this.moveTo(day);
    byId("days").querySelector("[tabindex='0']").focus();
  }

  moveTo(day) {
    this.pointed = this.cursor = clamp(day, this.days.from, this.days.to - DAY);
    this.draw();
  }

  draw() {
    const { first, pointed, days } = this;
    const month = monthOf(this.cursor);
    const marked = first === null ? wholeDays([this.view.from, this.view.to]) : { from: Math.min(first, pointed), to: Math.max(first, pointed) + DAY };
    const cell = (day) => {
      if (day < month.from || day >= month.to) return element("td");
      const isMarked = day >= marked.from && day < marked.to;
      const point = ({ pointerType }) => {
        if (pointerType !== "mouse" || this.first === null || this.pointed === day) return;
        this.pointed = day;
        this.draw();
      };
      const attributes = {
        "data-day": isoDay(day), "aria-label": clock(day, { dateStyle: "full" }), "aria-pressed": String(isMarked),
        class: (day === marked.from || day === marked.to - DAY) && "end", tabindex: day === this.cursor ? 0 : -1,
        disabled: (day < days.from || day >= days.to) && "", click: () => this.pick(day), pointerover: point,
      };
      return element("td", {}, button(attributes, String((day - month.from) / DAY + 1)));
    };
    const start = BUCKETS.week.start(month.from);
    const week = (number) => element("tr", {}, ...WEEKDAYS.map((_, day) => cell(start + (7 * number + day) * DAY)));
    const heads = WEEKDAYS.map((name) => element("th", { scope: "col" }, name));
    patch(byId("days"), element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...[0, 1, 2, 3, 4, 5].map(week)));
    patch(byId("month"), clock(month.from, TIME_LABELS.month));
    byId("previous-month").setAttribute("aria-disabled", month.from <= days.from);
    byId("next-month").setAttribute("aria-disabled", month.to >= days.to);
    patch(byId("calendar-hint"), first === null ? "Pick the first day, or the month's name." : `From ${longDay(first)}. Now pick the other end.`);
  }
}
