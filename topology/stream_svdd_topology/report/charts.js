"use strict";

const MOST_MARKS = 40;

/** Scores against the threshold, with incidents and the gate's verdicts; below them, the alerts. */
function drawTimeline(parent, data) {
  const line = withGaps(data.timeline);
  const { starts, highest } = line;
  const x = { time: data.by_time, format: format.count, range: [starts[0], starts.at(-1) + data.timeline.width] };
  const peak = Math.max(...highest, 1);
  const log = peak > 12;
  const drawable = (scores) => scores.map((score) => (score == null || !log ? score : Math.max(score, 0.01)));
  const top = log ? peak * 1.5 : peak * 1.1;

  // A line for each of hundreds of swaps would hide the scores, so then they are only dots along the top.
  const kinds = [["swaps", "Model swap", "muted"], ["refusals", "Candidate refused", "warn"]];
  const places = (name) => [...starts.keys()].filter((i) => line[name][i] > 0);
  const marks = kinds.flatMap(([name, , tone]) =>
    places(name).length > MOST_MARKS
      ? []
      : places(name).map((i) => ({ x: starts[i], ...(name === "swaps" ? { label: `v${line.version[i + 1] ?? line.version[i]}` } : { tone }) })),
  );
  const dotted = kinds.filter(([name]) => places(name).length > 0);
  const spans = data.largest_incidents
    .filter((incident) => incident.from != null)
    .map(({ from, to, state }) => ({ from, to, tone: state === "accepted" ? "good" : "bad" }));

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
      starts,
      drawable(line.mean),
      drawable(highest),
      highest.map((score, i) => (line.alerts[i] > 0 ? score : null)),
      ...dotted.map(([name], k) => line[name].map((count) => (count > 0 ? top * (log ? 0.92 : 0.985) ** (1 + 2 * k) : null))),
    ],
    { rules: [{ y: 1, label: "threshold" }], marks, spans },
  );

  const counts = [...(data.episodes > 0 ? [["labelled", "Labelled outliers", "warn"]] : []), ["alerts", "Alerts", "bad"]];
  chart(parent, {
    label: "The number of alerts along the file",
    height: 130,
    x,
    y: { format: (count) => (Number.isInteger(count) ? format.compact(count) : "") },
    series: counts.map(([, label, tone]) => ({ label, tone, kind: "area", format: format.count })),
  })([starts, ...counts.map(([name]) => line[name])]);
}

/** A silence much longer than is usual breaks the lines. */
function withGaps({ width, strays, ...columns }) {
  const steps = columns.starts.slice(1).map((start, i) => start - columns.starts[i]);
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1];
  const pad = (values, gap) => values.flatMap((value, i) => (steps[i] > 8 * usual ? [value, gap(value)] : [value]));
  return Object.fromEntries(
    Object.entries(columns).map(([name, values]) => [name, pad(values, (start) => (name === "starts" ? start + width : null))]),
  );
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
