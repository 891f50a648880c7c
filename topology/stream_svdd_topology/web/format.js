"use strict";

/** Numbers and times as text. What is missing is a dash. Times are milliseconds, and are shown in UTC. */
const format = (() => {
  const known = (spell) => (value) => (Number.isFinite(value) ? spell(value) : "–");
  const intl = (options) => new Intl.NumberFormat("en-US", options).format;
  const whole = intl({ maximumFractionDigits: 0 });
  const short = intl({ notation: "compact", maximumSignificantDigits: 3 });
  const [two, four] = [2, 4].map((digits) => intl({ maximumSignificantDigits: digits }));
  const extreme = (value) => value !== 0 && !(Math.abs(value) >= 1e-4 && Math.abs(value) < 1e15);
  const power = (value) => value.toExponential(1).replace("e+", "e").replace(".0e", "e");
  const number = known((value) => (extreme(value) ? power : Math.abs(value) >= 1000 ? whole : four)(value));
  const iso = (from, to) => known((ms) => new Date(ms).toJSON()?.slice(from, to).replace("T", " ") ?? "–");
  const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

  return {
    number,
    count: known(whole),
    compact: known((value) => (extreme(value) ? power : short)(value)),
    percent: known((share) => `${(share >= 0.1 ? whole : two)(100 * share)}%`),
    score: known((score) => (score >= 1e6 ? power(score) : score >= 100 ? whole(score) : score.toFixed(2))),
    date: iso(0, 10),
    clock: iso(11, 19),
    time: iso(0, 19),
    duration: known((seconds) => {
      const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? UNITS.at(-1);
      return `${Math.round(seconds / size)} ${unit}`;
    }),
    /** A field's value, unrounded. Hand over an integer beyond 2^53 as a string, which is shown as it is. */
    value: (value) =>
      value == null ? "missing" : typeof value === "string" ? value || '""' : JSON.stringify(value),
  };
})();
