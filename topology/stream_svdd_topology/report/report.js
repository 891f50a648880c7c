"use strict";

const LISTED_INCIDENTS = 10;

function drawReport(main, data) {
  const place = data.by_time ? format.time : (row) => `row ${format.count(row)}`;
  const layout = layOut(data);
  const timeline = card(data.by_time ? "Scores over time" : "Scores by row", timelineNote(data, layout));
  const curve = data.curve && card("Precision and recall", `Average precision ${data.average_precision.toFixed(2)}`);
  document.title = `Backtest of ${data.file}`;
  fill(
    main,
    h(
      "header.title",
      h("h1", "Backtest of ", h("bdi", data.file)),
      h("p.muted", `stream-svdd · model ${data.model} · each row scored before it was learned, apart from the warm-up`),
    ),
    summaryCard(summarise(data, layout)),
    tiles(data),
    timeline,
    alertsCard(data, place),
    h("div.pairs", usedCard(data), leftOutCard(data.fields), budgetsCard(data), curve, incidentsCard(data, place), modelsCard(data)),
  );
  drawTimeline(timeline, data, layout);
  if (curve) drawCurve(curve, data);
}

function card(title, note, ...content) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), h("p", note)), content);
}

function summaryCard({ headline, tone, facts, advice }) {
  const list = advice.length > 0 && h("ul", advice.map((parts) => h("li", parts)));
  return h(`section.banner.summary.${tone}`, { "aria-label": "Summary" }, h("strong", headline), h("p", facts), list);
}

function tiles(data) {
  const { count, percent } = format;
  const accepted = data.accepted_as_normal > 0 && `${count(data.accepted_as_normal)} became the new normal`;
  return h(
    "div.tiles",
    tile("Rows", count(data.rows), `${plural(data.fields.used_count, "field")} used`),
    tile("Alerts", count(data.outliers), `${percent(data.outliers / data.rows)} of rows`),
    tile("Incidents", count(data.incidents), accepted || "runs of many alerts"),
    tile("Models", count(data.models), `${plural(data.models_refused, "candidate")} refused`),
    data.false_alarm_rate != null && tile("False alarms", percent(data.false_alarm_rate), `the budget is ${percent(data.rate)}`),
    data.episodes > 0 &&
      tile(
        "Episodes caught",
        `${count(data.episodes_caught)} of ${count(data.episodes)}`,
        data.episodes_caught > 0 && `median delay ${plural(data.median_delay_events, "row")}`,
      ),
  );
}

function timelineNote({ by_time, timeline: { width, rows }, incidents, accepted_as_normal, largest_incidents }, { cut }) {
  const span = !by_time ? plural(width, "row") : width < 2000 ? `${width} ms` : format.duration(width / 1000);
  return [
    rows.some((count) => count > 1) && `Each point covers ${span}.`,
    incidents > 0 && `Incidents are shaded${accepted_as_normal ? ", in green if they became the new normal" : ""}.`,
    incidents > largest_incidents.length && `Only the largest ${largest_incidents.length} are shown.`,
    cut && "Long silences are cut short.",
    by_time && "Times are in UTC.",
  ].filter(Boolean).join(" ");
}

function alertsCard(data, place) {
  const items = data.alerts.map((alert, index) => {
    const event = alert.event.map(([name, value]) => h("div", h("dt", h("bdi.mono", name)), h("dd", h("bdi.mono", format.value(value)))));
    const about = `Row ${format.count(alert.row)} · model v${alert.version} · p-value ${format.number(alert.p_value)}`;
    return h(
      "details.alert",
      { open: index === 0 },
      h(
        "summary",
        h("b.score", format.score(alert.score)),
        h("span.place.muted", place(alert.place)),
        h("span.what", alert.entity != null && h("bdi.entity.mono", alert.entity), reasonsLine(alert.reasons)),
        h(
          "span.badges",
          alert.alike > 0 && badge(`+${format.count(alert.alike)} like it`),
          alert.incident && badge("incident", "bad"),
          alert.label != null && (alert.label ? badge("labelled outlier", "good") : badge("labelled normal", "warn")),
        ),
      ),
      h(
        "div.columns",
        h("div", reasonsTable(alert.reasons), h("p.note", about)),
        h("div", h("dl", event), alert.more_fields > 0 && h("p.note", `and ${plural(alert.more_fields, "more field")}`)),
      ),
    );
  });
  const note = "The strongest of each run of like alerts. A score above 1 alerts.";
  return card("Top alerts", note, items.length ? items : empty("No row alerted"));
}

function budgetsCard(data) {
  const { count, percent } = format;
  const labelled = data.episodes > 0;
  const rows = data.budgets.map(({ rate, alerts, precision, recall }) => [
    [h("code", rate.toFixed(9).replace(/0+$/, "")), " ", rate === data.rate && badge("this run", "accent")],
    count(alerts),
    percent(alerts / data.rows),
    ...(labelled ? [percent(precision), percent(recall)] : []),
  ]);
  const numbers = ["Alerts", "Of rows", ...(labelled ? ["Precision", "Recall"] : [])].map((name) => [name, "number"]);
  return card("Other budgets", "Estimated with this run's models", h("div.scroll", table(["--false-alarm-rate", ...numbers], rows)));
}

function usedCard({ fields, outliers }) {
  const rows = fields.used.map(({ name, type, led }) => [
    h("bdi.mono", name),
    h("span.muted", type),
    h("div.share", h("div.meter", h("div", { style: { width: `${(100 * led) / Math.max(outliers, 1)}%` } })), h("span", format.count(led))),
  ]);
  return card("Fields used", "By the last model", listed(["Field", "Read as", "Alerts that it led"], rows, fields.used_count));
}

function leftOutCard({ left_out, left_out_count, private_count }) {
  const rows = left_out.map(({ name, why }) => [h("bdi.mono", name), why]);
  const note = private_count > 0 && `Not named here: ${plural(private_count, "private field")}`;
  return card("Fields left out", note, rows.length ? listed(["Field", "Why"], rows, left_out_count) : empty("None"));
}

function incidentsCard({ largest_incidents, incidents, by_time }, place) {
  const endings = { closed: ["ended", "muted"], accepted: ["new normal", "good"], open: ["still open", "bad"] };
  const rows = largest_incidents.slice(0, LISTED_INCIDENTS).map(({ from, to, rows, alerts, state }) => [
    place(from),
    ...(by_time ? [format.duration(from == null ? null : (to - from) / 1000)] : []),
    format.count(rows),
    format.count(alerts),
    badge(...endings[state]),
  ]);
  const numbers = [...(by_time ? ["Lasted"] : []), "Rows", "Alerts"].map((name) => [name, "number"]);
  const content = rows.length ? listed(["From", ...numbers, ["Outcome", "number"]], rows, incidents) : empty("None");
  return card("Incidents", "The largest first", content);
}

function modelsCard({ setbacks }) {
  const rows = setbacks.map(({ outcome, row, why }) => [format.count(row), badge(outcome, "warn"), why]);
  const content = rows.length
    ? listed([["At row", "tight"], ["Verdict", "tight"], "Why"], rows, rows.length)
    : empty("None", "Every candidate passed its checks.");
  return card("Refused and withdrawn models", rows.length > 0 && "The latest; the model before stayed in service", content);
}

function listed(columns, rows, total) {
  const more = total > rows.length && h("p.note", `and ${format.count(total - rows.length)} more`);
  return [h("div.scroll.list", { tabindex: 0 }, table(columns, rows)), more];
}

drawReport(document.querySelector("main"), JSON.parse(document.getElementById("data").textContent));
