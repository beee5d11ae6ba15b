// Makes a table or a row of tabs one stop for the Tab key. The arrow keys move between its buttons.

const STOPS = "button, [data-stop]";
const MOVES = {
  ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0],
  PageUp: [-10, 0], PageDown: [10, 0], Home: [-Infinity, -Infinity], End: [Infinity, Infinity],
};

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

class ArrowKeys {
  constructor(holder) {
    Object.assign(this, { holder, current: null });
    holder.addEventListener("keydown", (event) => this.press(event));
    holder.addEventListener("focusin", ({ target }) => target.matches(STOPS) && this.update(target));
  }

  // To be called after the holder has been drawn.
  update(current = this.current) {
    const stops = [...this.holder.querySelectorAll(STOPS)];
    this.current = stops.includes(current) ? current : stops[0];
    for (const stop of stops) stop.tabIndex = stop === this.current ? 0 : -1;
  }

  press(event) {
    const { key, target } = event;
    const isClick = (key === "Enter" || key === " ") && target.matches("[data-stop]");
    if (!(isClick || key in MOVES) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (isClick) return target.click();
    const lines = this.holder.matches("table") ? [...this.holder.rows] : [this.holder];
    const rows = lines.map((line) => [...line.querySelectorAll(STOPS)]).filter((stops) => stops.length);
    const [place, [down, across]] = [rows.findIndex((stops) => stops.includes(target)), MOVES[key]];
    const next = rows[clamp(place + down, 0, rows.length - 1)];
    next[clamp(rows[place].indexOf(target) + across, 0, next.length - 1)].focus();
  }
}
