"use strict";

/**
 * A uPlot chart that fills its parent's width and follows the theme. Its legend gives the values under the pointer.
 *
 *   label    what it shows, for screen readers
 *   series   [{label, tone, kind: line | area | step | bars | points, right: on a second axis, format}]
 *   x        {time: milliseconds, format, label, log, range: [least, most]}
 *   y, right {format, label, log, range}; null at an end of a range leaves that end to the data
 *
 * Returns update([xs, ...ys], notes). A null y is a gap. The notes are drawn with the data:
 *   rules [{y, label, tone}], marks [{x, label, tone}], spans [{from, to, tone}]
 */
function chart(parent, { label, series, x = {}, y = {}, right = {}, height = 200 }) {
  const colour = (tone) => getComputedStyle(parent).getPropertyValue(`--${tone}`).trim();
  const font = (ratio) => `${11 * ratio}px ${getComputedStyle(parent).fontFamily}`;
  const spell = (line) => line.format ?? (line.right ? right : y).format ?? format.compact;
  const readouts = series.map(() => h("b"));
  const place = h("span.place");
  const keys = series.map((line, i) => h(`span.key.${line.tone}`, line.label, readouts[i]));
  const canvas = h("div", { role: "img", "aria-label": label });
  parent.append(h("div.chart", canvas, h("div.legend", keys, place)));
  let notes = {};

  const axis = (spec, options) => ({
    font: font(1),
    label: spec.label,
    labelFont: font(1),
    labelSize: 18,
    stroke: () => colour("muted"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : (spec.format ?? format.compact)(tick))),
    ...(spec.log && { splits: (u, i, least, most) => powersOfTen(least, most), filter: (_, ticks) => ticks }),
    ...options,
  });
  const axes = [
    axis(x, { size: 28, space: (u, i, least, most) => (x.time && format.date(least) !== format.date(most) ? 92 : 64), grid: { show: false }, ...(x.time && { values: timeTicks }) }),
    axis(y, { size: 54, space: 32 }),
  ];
  if (series.some((line) => line.right)) {
    axes.push(axis(right, { scale: "right", side: 1, size: 48, space: 32, grid: { show: false } }));
  }

  const plot = new uPlot(
    {
      width: canvas.clientWidth,
      height,
      ms: 1,
      tzDate: (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC"),
      padding: [14, axes.length > 2 ? 0 : x.time ? 26 : 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      scales: { x: { time: Boolean(x.time), ...(x.range || x.log ? scale(x) : {}) }, y: scale(y), right: scale(right) },
      axes,
      series: [{}, ...series.map(trace)],
      hooks: { drawAxes: [drawSpans], draw: [drawLines], setCursor: [readOut] },
    },
    [[], ...series.map(() => [])],
    canvas,
  );
  new ResizeObserver(() => plot.setSize({ width: canvas.clientWidth, height })).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw());

  function scale(spec) {
    const range = (u, least, most, key) => {
      const ruled = key === "y" ? (notes.rules ?? []).map((rule) => rule.y) : [];
      const seen = [least, most, ...ruled].filter((value) => Number.isFinite(value) && (!spec.log || value > 0));
      const [low, high] = seen.length ? [Math.min(...seen), Math.max(...seen)] : [0.001, 1];
      const fitted = spec.log ? [low / 1.5, high * 1.5] : [Math.min(low, 0), high > 0 ? high * 1.1 : 1];
      return fitted.map((end, i) => spec.range?.[i] ?? end);
    };
    return { distr: spec.log ? 3 : 1, range };
  }

  function trace({ tone, kind = "line", right }) {
    const paths = {
      step: uPlot.paths.stepped({ align: 1 }),
      bars: uPlot.paths.bars({ size: [0.85, 48] }),
      points: () => null,
    };
    const opacity = { area: "22", bars: "cc" }[kind];
    return {
      scale: right ? "right" : "y",
      stroke: () => colour(tone),
      fill: opacity && (() => colour(tone) + opacity),
      width: kind === "bars" ? 0 : 1.5,
      paths: paths[kind],
      points: { show: kind === "points", size: 4, width: 0, fill: () => colour(tone), filter: kind === "line" || kind === "area" ? alone : null },
    };
  }

  /** A value between two gaps has no line to show it. */
  function alone(u, index) {
    const ys = u.data[index];
    return [...ys.keys()].filter((i) => ys[i] != null && ys[i - 1] == null && ys[i + 1] == null);
  }

  function drawSpans({ ctx, bbox }) {
    const within = (value) => Math.min(Math.max(plot.valToPos(value, "x", true), bbox.left), bbox.left + bbox.width);
    for (const { from, to, tone = "bad" } of notes.spans ?? []) {
      if (to < plot.scales.x.min || from > plot.scales.x.max) continue;
      ctx.save();
      ctx.fillStyle = `${colour(tone)}24`;
      ctx.fillRect(within(from), bbox.top, Math.max(within(to) - within(from), 2), bbox.height);
      ctx.restore();
    }
  }

  function drawLines({ ctx, bbox: { left, top, width, height } }) {
    const ratio = uPlot.pxRatio;
    const line = (tone, dash, ...ends) => {
      ctx.strokeStyle = ctx.fillStyle = colour(tone);
      ctx.setLineDash(dash.map((length) => length * ratio));
      ctx.beginPath();
      ctx.moveTo(ends[0], ends[1]);
      ctx.lineTo(ends[2], ends[3]);
      ctx.stroke();
    };
    ctx.save();
    Object.assign(ctx, { font: font(ratio), lineWidth: ratio, textAlign: "center", textBaseline: "bottom" });
    let free = 0; // labels that would overlap are left out
    for (const mark of notes.marks ?? []) {
      const at = Math.round(plot.valToPos(mark.x, "x", true));
      if (!(at >= left && at <= left + width)) continue;
      line(mark.tone ?? "faint", [2, 3], at, top, at, top + height);
      const half = ctx.measureText(mark.label ?? "").width / 2;
      if (mark.label && at - half > free) {
        ctx.fillStyle = colour(mark.tone ?? "muted");
        ctx.fillText(mark.label, at, top - ratio);
        free = at + half + 8 * ratio;
      }
    }
    ctx.textAlign = "left";
    for (const rule of notes.rules ?? []) {
      const at = Math.round(plot.valToPos(rule.y, "y", true));
      line(rule.tone ?? "bad", [5, 4], left, at, left + width, at);
      ctx.setLineDash([]);
      Object.assign(ctx, { strokeStyle: colour("surface"), lineWidth: 3 * ratio });
      for (const draw of ["strokeText", "fillText"]) ctx[draw](rule.label ?? "", left + 4 * ratio, at - 2 * ratio);
      ctx.lineWidth = ratio;
    }
    ctx.restore();
  }

  function readOut({ cursor: { idx }, data }) {
    fill(place, idx != null && (x.time ? format.time : (x.format ?? format.number))(data[0][idx]));
    series.forEach((line, i) => fill(readouts[i], idx != null && spell(line)(data[i + 1][idx])));
  }

  return (data, given = {}) => {
    notes = given;
    plot.setData(data);
  };
}

/** At most six, for a logarithmic axis. */
function powersOfTen(least, most) {
  const [first, last] = [Math.ceil(Math.log10(least)), Math.floor(Math.log10(most))];
  const every = Math.max(Math.ceil((last - first + 1) / 6), 1);
  const powers = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  return powers.filter((power) => power % every === 0).map((power) => Number(`1e${power}`));
}

function timeTicks(_, ticks, __, ___, stepMs) {
  const days = format.date(ticks[0]) !== format.date(ticks.at(-1));
  if (stepMs >= 864e5) return ticks.map(format.date);
  if (stepMs >= 6e4) return ticks.map((ms) => format.time(ms).slice(days ? 5 : 11, 16));
  return ticks.map(format.clock);
}
