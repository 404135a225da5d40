export const mostSeries = 8;
const mostPoints = 600;
const pointsPerSecond = 4;

// History keeps the recent values of a query's measures for each key. Of changes within one point, the last counts.
export class History {
  // In seconds, ascending.
  times = [];
  // Each is { label, colour, latest, points }, with the latest row's values and an array of points for each measure.
  series = new Map();
  overflowed = false;
  #measures;
  #labelOf;
  #isRelation;

  constructor(measures, labelOf, isRelation) {
    this.#measures = measures;
    this.#labelOf = labelOf;
    this.#isRelation = isRelation;
  }

  apply({ time, values, leaves }) {
    this.#advance(Math.floor(time * pointsPerSecond) / pointsPerSecond);
    const label = this.#labelOf(values);
    const series = this.series.get(label) ?? (leaves ? null : this.#add(label));
    // A key may have several rows in a relation, and an older one may leave.
    if (!series || leaves && !series.latest?.every((value, i) => value === values[i])) return;
    series.latest = leaves ? null : values;
    this.#measures.forEach((column, m) => {
      const number = leaves || values[column] === null ? NaN : Number(values[column]);
      series.points[m][this.times.length - 1] = Number.isFinite(number) ? number : null;
    });
  }

  // interrupt breaks the lines, since changes may have been missed.
  interrupt() {
    if (this.times.length === 0) return;
    this.#advance(this.times.at(-1) + 1 / pointsPerSecond);
    for (const series of this.series.values()) {
      series.latest = null;
      for (const points of series.points) points[points.length - 1] = null;
    }
  }

  // A relation's value holds until it changes. For a stream, undefined makes the chart join the points on either side.
  #advance(time) {
    if (time <= this.times.at(-1)) return;
    // What a table has held since the beginning of time would stretch the axis over centuries.
    if (this.times.length === 1 && this.times[0] <= 0) this.times[0] = time - 1;
    const full = this.times.push(time) > mostPoints;
    if (full) this.times.shift();
    for (const series of this.series.values()) {
      for (const points of series.points) {
        points.push(this.#isRelation ? points.at(-1) : undefined);
        if (full) points.shift();
      }
      if (full && series.points.every(points => points.every(point => point == null))) this.series.delete(series.label);
    }
  }

  #add(label) {
    if (this.series.size === mostSeries) {
      this.overflowed = true;
      return null;
    }
    const taken = new Set(this.series.values().map(series => series.colour));
    let colour = 0;
    while (taken.has(colour)) colour++;
    const series = { label, colour, points: this.#measures.map(() => this.times.map(() => undefined)) };
    this.series.set(label, series);
    return series;
  }
}
