import { html, refresh, setText } from "../dom.js";
import { clock, none, reading } from "../format.js";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const axisNumber = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

// A line with more points is drawn without dots.
const mostDots = 20;

// Ticks that lie close together need all their digits.
function labelsOf(ticks) {
  const short = ticks.map(axisNumber.format);
  return new Set(short).size === ticks.length ? short : ticks.map(tick => tick.toLocaleString("en", { maximumSignificantDigits: 15 }));
}

// A canvas cannot read the theme's variables, so an element resolves them.
function colourOf(variable) {
  const probe = document.body.appendChild(html("i"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// Chart draws one measure of a History. Its legend is its own, and shows each series' latest value or the one under the pointer.
export class Chart {
  #column;
  #measure;
  #history;
  #stepped;
  #plot;
  #drawn;
  #area = html("div", { class: "plot", role: "img" });
  #readings = html("div", { class: "readings" });
  #time = html("time");
  #observer = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
  #repaint = () => this.draw();

  constructor(column, measure, history, stepped) {
    [this.#column, this.#measure, this.#history, this.#stepped] = [column, measure, history, stepped];
    this.#area.ariaLabel = `${column.name} over time`;
    this.element = html("figure", { class: "chart" }, html("figcaption", {}, html("span", {}, column.name), this.#time), this.#readings, this.#area);
    this.#observer.observe(this.#area);
    darkScheme.addEventListener("change", this.#repaint);
  }

  draw() {
    const series = [...this.#history.series.values()];
    const data = [this.#history.times, ...series.map(s => s.points[this.#measure])].map(points => points.slice());
    const look = JSON.stringify([darkScheme.matches, series.map(s => s.colour)]);
    if (look === this.#drawn) this.#plot.setData(data);
    else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(series), data, this.#area);
      this.#drawn = look;
    }
    this.#read();
  }

  close() {
    darkScheme.removeEventListener("change", this.#repaint);
    this.#observer.disconnect();
    this.#plot?.destroy();
  }

  #size() {
    return { width: this.#area.clientWidth, height: this.#area.clientHeight };
  }

  #read() {
    const { series, times } = this.#history, at = this.#plot?.cursor.idx;
    setText(this.#time, times.length ? `${clock(times[at ?? times.length - 1] ?? 0)} UTC` : "");
    const ordered = [...series.values()].sort((a, b) => a.label.localeCompare(b.label));
    refresh(this.#readings, ordered.map(({ label, colour, latest, points }) => {
      const value = at == null ? latest?.[this.#column.index] : points[this.#measure][at];
      const name = label !== "" && html("span", { class: "dot", title: label }, label);
      if (name) name.style.setProperty("--tone", `var(--series-${colour})`);
      return html("div", { class: "reading" }, name, html("b", {}, value == null ? none : reading(String(value), this.#column.type === "DOUBLE")));
    }));
  }

  #options(series) {
    const axis = { stroke: colourOf("--muted"), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
    return {
      ...this.#size(),
      padding: [10, 26, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      tzDate: seconds => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      hooks: { setCursor: [() => this.#read()] },
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 10), last] },
        y: { range: (_, least, most) => least === null ? [0, 1] : uPlot.rangeNum(least, most, 0.25, true) },
      },
      axes: [
        { ...axis, size: 26, space: 90, grid: { show: false }, values: (_, ticks, ...[, , step]) => ticks.map(t => step < 86400 ? clock(t) : new Date(t * 1000).toISOString().slice(0, 10)) },
        { ...axis, size: (_, labels) => Math.max(44, 16 + 7 * Math.max(...(labels ?? []).map(label => label.length))), grid: { stroke: colourOf("--line"), width: 1 }, values: (_, ticks) => labelsOf(ticks) },
      ],
      series: [{}, ...series.map(({ colour }) => {
        const stroke = colourOf(`--series-${colour}`);
        return {
          stroke, width: 1.75, points: { size: 5, fill: stroke, show: (plot, i) => plot.data[i].filter(point => point != null).length <= mostDots },
          fill: series.length === 1 ? stroke.replace(")", ", 0.09)").replace("rgb", "rgba") : undefined,
          paths: this.#stepped ? uPlot.paths.stepped({ align: 1 }) : uPlot.paths.linear(),
        };
      })],
    };
  }
}
