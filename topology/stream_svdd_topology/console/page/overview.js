"use strict";

/** The top of the page: banners, tiles and charts. */
const overview = (() => {
  const x = { time: true };
  const right = {};
  const throughput = chart(byId("throughput"), {
    label: "Events scored a second, and the lag, over time",
    height: 170,
    x,
    right,
    series: [
      { label: "Events a second", tone: "accent", kind: "area" },
      { label: "Lag (right)", tone: "warn", right: true },
    ],
  });
  const scores = chart(byId("scores"), {
    label: "Percentiles of the scores over time, against the alert threshold of 1",
    height: 170,
    x,
    y: { log: true, range: [0.05, 100] },
    series: [["Median", "muted"], ["90th", "good"], ["99.9th percentile", "accent"]].map(([label, tone]) => ({
      label,
      tone,
      format: (score) => (score > 63.9 ? "≥ 64" : score && score < 0.063 ? "≤ 0.06" : format.score(score)),
    })),
  });
  const rate = chart(byId("rate"), {
    label: "The share of events that alert over time, against the false-alarm budget",
    height: 170,
    x,
    y: { log: true, format: format.percent, range: [null, 1] },
    series: [{ label: "Share of events that alert", tone: "accent", kind: "area" }],
  });

  const banner = (tone, title, detail, action) =>
    h(`div.banner.${tone}`, h("p", h("strong", title), " ", detail), action);

  function trouble({ fault, fleet, lost }) {
    if (lost) return ["bad", "Disconnected", "The console does not answer.", "Trying again."];
    if (fault && fleet) return ["bad", "Not updating", sentence(fault), "This is the last that was seen. Trying again."];
    if (!fleet) return ["muted", "Waiting"];
    const { scorers, trainers, model_version: version } = fleet.status;
    if (scorers === 0) return ["bad", "No scorer", "No scorer is running.", "Events wait in Kafka until a worker starts."];
    if (trainers === 0) return ["warn", "No trainer", "No trainer is running.", "Scoring goes on, but no model is fitted and no incident is opened."];
    if (version == null) return ["accent", "Warming up", "Warming up.", "The events so far are scored once the first model is fitted."];
    return ["good", "Live"];
  }

  function drawBanners(state) {
    const [tone, word, ...told] = trouble(state);
    const { open_incident: incident, model_version: version } = state.fleet?.status ?? {};
    const pinned = state.fleet?.pinned && version;
    redraw(byId("health"), word, () => badge(word, tone));
    redraw(byId("banners"), [told, incident, pinned], () => [
      told.length > 0 && banner(tone, ...told),
      incident && banner("bad", "An incident is open.", "Far more events alert than usual, and they are kept out of training."),
      pinned && banner("warn", `Model ${version} is pinned.`, "Retraining and marks wait until it is unpinned.", orderButton("Unpin", { action: "unpin" })),
    ]);
    byId("fleet").classList.toggle("stale", Boolean(state.lost || state.fault));
  }

  function tiles({ status, rates }) {
    const { scorers, trainers, lag, model_version: version, false_alarm_rate: budget } = status;
    const [phase, detail] = status.training.split(/: (.*)/);
    const source = status.model_source === "published" ? `${format.duration(status.model_age_seconds)} old` : "from --model-file";
    const workers = scorers == null ? "across the fleet" : `${plural(scorers, "scorer")}, ${plural(trainers, "trainer")}`;
    const behind = lag && rates.events ? `about ${format.duration(Math.max(lag / rates.events, 1))} of work` : "events waiting";
    return [
      tile("Events a second", format.compact(rates.events), workers),
      tile("Lag", format.compact(lag), behind, rates.events && lag > 60 * rates.events ? "warn" : "plain"),
      tile("Alerts a second", format.compact(rates.alerts), "in the last 10 seconds"),
      tile("Alert rate", format.percent(rates.share), budget ? `false-alarm budget ${format.percent(budget)}` : "of the events scored", status.open_incident ? "bad" : "plain"),
      tile("Model", version == null ? "None yet" : `v${version}`, version != null && [status.model?.toUpperCase(), source].filter(Boolean).join(", ")),
      tile("Trainer", trainers === 0 ? "None" : sentence(phase).slice(0, -1), h("span", { title: detail }, detail), ["holding", "off"].includes(phase) ? "warn" : "plain"),
    ];
  }

  function drawCharts({ status, incidents, models }, series) {
    const spans = incidents.map(({ start, end }) => ({ from: Date.parse(start), to: end ? Date.parse(end) : Infinity }));
    const swaps = models.filter((model) => model.version).reverse();
    const marks = swaps.map((model) => ({ x: Date.parse(model.time), label: `v${model.version}` }));
    const budget = status.false_alarm_rate;
    // Offsets are committed once a second, so a lag of a few seconds' work is nothing, and should look so.
    right.range = [0, Math.max(10 * Math.max(...series.events), 1.1 * Math.max(...series.lag), 10)];
    throughput([series.times, series.events, series.lag]);
    scores([series.times, series.p50, series.p90, series.p999], { marks, rules: [{ y: 1, label: "threshold" }] });
    rate([series.times, series.share.map((share) => share || null)], {
      spans,
      rules: budget ? [{ y: budget, label: `budget ${format.percent(budget)}` }] : [],
    });
  }

  return (state) => {
    const { detector, fleet, fault } = state;
    drawBanners(state);
    if (!detector) return;
    document.title = `${fleet?.status.open_incident ? "Incident · " : ""}${detector.name} · console`;
    redraw(byId("name"), detector, () => detector.name);
    redraw(byId("topics"), detector, () => `${detector.input} → ${detector.output}`);
    byId("fleet").hidden = byId("window").hidden = !fleet;
    byId("waiting").hidden = Boolean(fleet);
    if (!fleet) {
      return redraw(byId("waiting"), fault, () =>
        fault
          ? empty(`Waiting for ${detector.name}`, `${sentence(fault)} This page fills in by itself.`)
          : empty("Reading the topics…"),
      );
    }
    redraw(byId("tiles"), [fleet.status, fleet.rates], () => tiles(fleet));
    drawCharts(fleet, state.series);
  };
})();
