"use strict";

const MOST_MARKS = 40;

/** Scores against the threshold, with incidents and the gate's verdicts; below them, the alerts. */
function drawTimeline(parent, data, { x, xs, line, place }) {
  const { highest } = line;
  const peak = Math.max(...highest, 1);
  const log = peak > 12;
  const drawable = (scores) => scores.map((score) => (score == null || !log ? score : Math.max(score, 0.01)));
  const top = log ? peak * 1.5 : peak * 1.1;

  // A line for each of hundreds of swaps would hide the scores, so then they are only dots along the top.
  const kinds = [["swaps", "Model swap", "muted"], ["refusals", "Candidate refused", "warn"]];
  const bins = (name) => [...xs.keys()].filter((i) => line[name][i] > 0);
  const marks = kinds.flatMap(([name, , tone]) =>
    bins(name).length > MOST_MARKS
      ? []
      : bins(name).map((i) => ({ x: xs[i], ...(name === "swaps" ? { label: `v${line.version[i + 1] ?? line.version[i]}` } : { tone }) })),
  );
  const dotted = kinds.filter(([name]) => bins(name).length > 0);
  const spans = data.largest_incidents
    .filter((incident) => incident.from != null)
    .map(({ from, to, state }) => ({ from: place(from), to: place(to), tone: state === "accepted" ? "good" : "bad" }));

  chart(parent, {
    label: "The highest and the mean score along the file",
    height: 280,
    x,
    y: { log, format: format.number, range: [null, top] },
    series: [
      { label: "Mean score", tone: "faint", kind: "line" },
      { label: "Highest", tone: "accent", kind: "line" },
      { label: "Above the threshold", tone: "bad", kind: "points", format: () => "" },
      ...dotted.map(([, label, tone]) => ({ label, tone, kind: "points", format: (y) => (y == null ? "" : "here") })),
    ],
  })(
    [
      xs,
      drawable(line.mean),
      drawable(highest),
      highest.map((score, i) => (line.alerts[i] > 0 ? score : null)),
      ...dotted.map(([name], k) => line[name].map((count) => (count > 0 ? top * (log ? 0.92 : 0.985) ** (1 + 2 * k) : null))),
    ],
    { rules: [{ y: 1, label: "threshold" }], marks, spans },
  );

  const counts = [...(data.episodes > 0 ? [["labelled", "Labelled outliers", "accent"]] : []), ["alerts", "Alerts", "bad"]];
  chart(parent, {
    label: "The number of alerts along the file",
    height: 130,
    x,
    y: { format: (count) => (Number.isInteger(count) ? format.compact(count) : "") },
    series: counts.map(([, label, tone]) => ({ label, tone, kind: "area", format: format.count })),
  })([xs, ...counts.map(([name]) => line[name])]);
}

/**
 * Where each bin goes along the axis. A long silence breaks the lines. If silences, or times from a wrong clock,
 * would take most of the axis, they are cut short.
 */
function layOut({ by_time, timeline: { width, ...columns } }) {
  const { starts } = columns;
  const steps = starts.map((start, i) => (starts[i + 1] ?? start + width) - start);
  const silence = 8 * [...steps].sort((a, b) => a - b)[steps.length >> 1];
  const whole = starts.at(-1) + width - starts[0];
  const cut = steps.reduce((sum, step) => sum + Math.min(step, silence), 0) < whole / 2;

  let next = starts[0];
  const places = steps.map((step) => [next, (next += cut ? Math.min(step, silence) : step)][0]);
  const convert = (from, to, most) => (value) => {
    const i = Math.max(from.findLastIndex((start) => start <= value), 0);
    return to[i] + Math.min(value - from[i], most);
  };
  const timeAt = convert(places, starts, Infinity);
  const pad = (values, gap) => values.flatMap((value, i) => (steps[i] > silence ? [value, gap(value)] : [value]));
  return {
    cut,
    length: next - starts[0],
    place: cut ? convert(starts, places, silence) : (value) => value,
    x: {
      time: by_time && !cut,
      format: cut ? (place) => format.time(timeAt(place)).slice(5, 16) : format.count,
      range: [starts[0], next],
    },
    xs: pad(places, (place) => place + width),
    line: Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, pad(values, () => null)])),
  };
}

function drawCurve(parent, { curve, recall, precision }) {
  const axis = (label) => ({ label, format: format.percent, range: [0, 1] });
  const here = Math.round(recall * (curve.recall.length - 1));
  chart(parent, {
    label: "Precision against recall",
    height: 260,
    x: axis("Recall"),
    y: axis("Precision"),
    series: [
      { label: "Precision", tone: "accent", kind: "area" },
      { label: "This run", tone: "bad", kind: "points" },
    ],
  })([curve.recall, curve.precision, curve.recall.map((_, i) => (i === here ? precision : null))], {
    marks: [{ x: recall, label: "this run", tone: "bad" }],
  });
}
