// Numbers, sizes and times as the console shows them. Times are UTC, as everywhere in weir.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export const none = "–";
export const count = n => whole.format(n);
export const brief = n => compact.format(n);
export const rate = n => `${n < 10 ? tenths.format(n) : brief(Math.round(n))}/s`;
export const plural = (n, one, many = one + "s") => `${count(n)} ${n === 1 ? one : many}`;

function scaled(n, units) {
  const [size, unit] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${n / size < 10 ? tenths.format(n / size) : count(Math.round(n / size))} ${unit}`;
}

export const bytes = n => scaled(n, [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"]]);
export const duration = seconds => scaled(seconds, [[0.001, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);

// moment shortens an RFC 3339 time to its second.
export const moment = text => text.replace(/^(.+)T(\d\d:\d\d:\d\d).*/, "$1 $2");
export const clock = seconds => new Date(seconds * 1000).toISOString().slice(11, 19);

// reading groups a number's digits without passing it through a double, and rounds only a double's fraction.
export function reading(text, isDouble) {
  const [, integer, fraction] = text.match(/^(-?\d+)(\.\d+)?$/) ?? [];
  if (!integer) return text;
  if (isDouble) return Number(text).toLocaleString("en", Math.abs(text) < 1 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: Math.abs(text) < 100 ? 4 : 2 });
  return integer.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ?? "");
}

export const quoteName = name => "`" + name.replaceAll("`", "``") + "`";
