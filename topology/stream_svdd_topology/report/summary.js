"use strict";

/** The findings in plain words: a headline with its tone, what happened, and what to try next. */
function summarise(data, layout) {
  const { count, percent } = format;
  const quietRows = data.rows - data.rows_in_incidents;
  const lone = Math.max(data.outliers - data.alerts_in_incidents, 0);
  const loneRate = lone / Math.max(quietRows, 1);
  const incidentShare = data.rows_in_incidents / data.rows;

  // With labels the false alarms are known. Without, an incident may be a real one, so it is counted apart.
  const known = data.false_alarm_rate != null;
  const [rate, among] = known ? [data.false_alarm_rate, data.rows] : [loneRate, quietRows];
  const noisy = rate > 3 * data.rate && rate * among >= 10;
  const restless = !known && incidentShare > 0.1;
  const misses = data.episodes > 0 && data.episodes_caught < 0.8 * data.episodes;

  const budget = noisy ? `${count(rate / data.rate)} times the budget` : rate > data.rate ? "near the budget" : "within the budget";
  let headline = known ? `False alarms were ${budget}.` : `${data.incidents ? "Outside incidents, alerts" : "Alerts"} were ${budget}.`;
  const brief = data.rows <= data.warmup;
  if (brief) {
    headline = "The file is too short to tell.";
  } else if (data.episodes > 0) {
    headline = `It caught ${count(data.episodes_caught)} of ${plural(data.episodes, "labelled episode")}. ${headline}`;
  } else if (restless) {
    headline = `Incidents cover ${percent(incidentShare)} of the rows. ${headline}`;
  }

  const facts = [
    `${count(data.outliers)} of ${count(data.rows)} rows alerted${pace(data, layout)}.`,
    data.incidents > 0 &&
      `${count(data.outliers - lone)} of the alerts came in ${plural(data.incidents, "incident")}, and ${percent(loneRate)} of the other rows alerted.`,
    `The budget lets ${percent(data.rate)} of normal rows alert.`,
    data.precision != null && data.recall != null &&
      `${percent(data.precision)} of the alerts were labelled as outliers, and ${percent(data.recall)} of the labelled rows alerted.`,
    data.suppressed_by_rules > 0 && `Rules held back ${plural(data.suppressed_by_rules, "alert")}.`,
    !data.labelled && data.outliers > 0 && "Without labels, only you can tell whether they matter: read the top alerts below.",
  ];
  const troubled = noisy || restless || misses;
  return {
    headline,
    tone: troubled || brief ? "warn" : "good",
    facts: facts.filter(Boolean).join(" "),
    advice: advise(data, { noisy: noisy || restless, misses, troubled, brief }),
  };
}

function advise(data, { noisy, misses, troubled, brief }) {
  const code = (text) => h("code", h("bdi", text));
  const leftOutAs = (why) => data.fields.left_out.find((field) => field.why === why)?.name;
  const [leader] = data.fields.used;
  const clock = !data.by_time && leftOutAs("a timestamp");
  const answer = !data.labelled && data.fields.used.find(({ name }) => /^(is_?)?(label|anomaly|outlier|fraud)$/i.test(name));
  return [
    answer && [code(answer.name), " was used as a field. If it marks the true outliers, ", code("--label"), " keeps it from the model and checks the alerts against it."],
    brief && ["All of it was the warm-up, so the model judged the rows that it had learned. Try more rows, or a smaller ", code("--warmup"), "."],
    noisy && data.fields.used_count > 1 && leader.led > data.outliers / 2 && [
      code(leader.name),
      ` led ${format.percent(leader.led / data.outliers)} of the alerts. If its changes do not matter, give it a rule, or leave it out with `,
      code("--ignore"),
      ".",
    ],
    clock && [code(clock), " looks like a timestamp. If the rows are readings that follow on from each other, ", code("--time"), " brings their jumps and daily cycles into the model."],
    troubled && !data.by_entity && ["If the rows come from several devices or accounts, ", code("--entity"), " judges each against its own past."],
    misses && !noisy && ["A looser ", code("--false-alarm-rate"), " catches more. The table of other budgets shows the price."],
    data.holding && [`When the file ended, its latest rows were kept out of training: ${data.holding}.`],
  ].filter(Boolean);
}

function pace({ by_time, timeline: { starts }, outliers }, { length, cut }) {
  const seconds = length / 1000;
  if (!by_time || starts.length < 2 || outliers === 0) return "";
  const units = [[1, "a second"], [60, "a minute"], [3600, "an hour"], [86400, "a day"]];
  const [size, unit] = units.find(([size]) => outliers * size >= seconds) ?? units.at(-1);
  return ` in ${format.duration(seconds)}${cut ? " of traffic" : ""}, about ${Number(((outliers * size) / seconds).toPrecision(2))} ${unit}`;
}

function plural(count, noun) {
  return `${format.count(count)} ${noun}${count === 1 ? "" : "s"}`;
}
