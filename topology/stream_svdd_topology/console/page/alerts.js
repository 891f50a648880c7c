"use strict";

/** The list of alerts. It is live, paused, or the result of a search through the topic. */
const alertList = (() => {
  const MOST_ROWS = 1000;
  const SEARCH_MS = 15_000;
  const [form, list, dialog] = ["filter", "rows", "detail"].map(byId);
  let filter = {};
  let mode = "live";
  let page = null; // the rows, how many alerts were looked at for them, and the rest of the topic
  let marks = [];
  let searching = null;
  let opened = null;

  /** Rows must not move away from the pointer or the keyboard. */
  const pointedAt = () => (matchMedia("(hover: hover)").matches && list.querySelector("tbody:hover")) || list.querySelector(":focus-visible");
  const filtered = () => Object.values(filter).some(Boolean);

  function draw() {
    const rows = (page?.rows ?? []).toSorted((a, b) => Date.parse(b.time) - Date.parse(a.time));
    const more = page?.rest.length > 0;
    redraw(list, [rows, marks, rows.length || [!page || Boolean(searching), page?.failed, more, filter]], () => (rows.length ? listing(rows) : nothing(more)));
    const fields = [...new Set(rows.flatMap((row) => row.reasons.map((reason) => reason.field)))].sort();
    if (document.activeElement !== form.elements.field) fill(byId("fields"), fields.map((value) => h("option", { value })));
    fill(byId("mode"), { live: pointedAt() ? "Held while you are in the list" : "", paused: "Paused", search: "From the topic" }[mode]);
    redraw(byId("pause"), mode, () => (mode === "live" ? "Pause" : "Go live"));
    byId("flood").hidden = !(mode === "live" && page?.skipped);
    fill(byId("flood"), `To keep up, this list skipped ${plural(page?.skipped, "alert")} in the last minute. The charts count them, and a search finds them.`);
    byId("older").hidden = !more;
    byId("older").ariaBusy = searching && "true";
    const among = mode === "search" ? `${plural(page?.looked_at, "record")} searched` : `the latest ${plural(page?.looked_at, "alert")}`;
    fill(byId("reach"), page?.looked_at > 0 && `Showing ${format.count(rows.length)} of ${among}.${more ? "" : " There are no more."}`);
  }

  function nothing(more) {
    if (!page || searching) return empty("Searching…");
    if (page.failed) return empty("The search failed", "Filter again to retry.");
    if (more) return empty("No match so far", "There are older alerts to search.");
    return filtered() ? empty("No alert matches") : empty("No alerts yet", "Events that score above 1 appear here.");
  }

  function listing(rows) {
    const entities = rows.some((row) => row.entity != null);
    const columns = [["Time (UTC)", "tight at"], ["Score", "number tight"], entities && ["Entity", "entity"], ["Why", "why"], ["", "number tight tags"], ["Model", "number tight wide"]];
    const cells = (row) => [
      h("button.link", { "data-key": row.id }, when(row.time)),
      h("strong", format.score(row.score)),
      ...(entities ? [h("bdi.mono", row.entity)] : []),
      row.reasons.length ? row.reasons.map((reason) => reasonsLine([reason])) : reasonsLine([]),
      tags(row),
      h("span.muted", `v${row.model.version}`),
    ];
    const element = table(columns.filter(Boolean), rows.map(cells));
    [...element.tBodies[0].rows].forEach((line, i) => line.addEventListener("click", () => open(rows[i])));
    return element;
  }

  function tags(row) {
    const mark = marks.find((mark) => mark.id === row.id);
    return mark ? badge(mark.mark, "good") : row.incident && badge("incident", "bad");
  }

  async function open(row) {
    const place = [row.partition, row.offset];
    const event = h("div", h("p.muted", "Reading…"));
    const facts = {
      Time: `${row.time?.replace("T", " ").replace("Z", "")} UTC`,
      Entity: row.entity != null && h("button.link", { title: "Show its alerts", onclick: () => showEntity(row.entity) }, h("bdi.mono", row.entity)),
      "P-value": format.number(row.p_value),
      Model: `v${row.model.version}, ${row.model.kind.toUpperCase()}`,
      Source: `partition ${row.source.partition}, offset ${row.source.offset}`,
      Incident: row.incident && h("span.mono", row.incident),
      Id: h("span.mono", row.id),
    };
    opened = { row, place, actions: h("div.actions"), byKeyboard: Boolean(list.querySelector(":focus-visible")) };
    fill(
      dialog,
      h("header", h("div", h("h2", `Score ${format.score(row.score)}`), h("p.note", "The threshold is 1.")), h("button", { onclick: () => dialog.close() }, "Close")),
      h("section", h("h3", "Reasons"), row.reasons.length ? reasonsTable(row.reasons) : reasonsLine([])),
      h("dl", Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)])),
      h("section", h("h3", "Event"), event),
      h("footer", h("p.note", "Marked as normal, events like this one stop alerting with the next model."), opened.actions),
    );
    drawOpened();
    dialog.showModal();
    try {
      const { text, cut } = await ask("event", { id: row.id, place });
      fill(event, text ? h("pre", text) : h("p.muted", "It was too large to go in the alert."), cut && h("p.note", "This is only its start."));
    } catch (error) {
      fill(event, h("p.muted", sentence(error.message)));
    }
  }

  function drawOpened() {
    const { row, place, actions } = opened;
    redraw(actions, marks, () => markButton(marks, row.id, place));
  }

  /** The server does a second's work at a time. Go on until there is something new to show. */
  async function search(deadline = Date.now() + SEARCH_MS) {
    const mine = (searching = {});
    const before = page;
    const counted = mode === "search" ? (before?.looked_at ?? 0) : 0;
    mode = "search";
    draw();
    const found = await ask("search", { filter, rest: before?.rest }).catch((error) => toast(sentence(error.message), "bad"));
    if (searching !== mine) return; // the filter has changed since
    searching = null;
    if (found) {
      const rows = new Map([...(before?.rows ?? []), ...found.rows].map((row) => [row.id, row]));
      page = { rows: [...rows.values()].slice(-MOST_ROWS), rest: found.rest, looked_at: counted + found.looked_at };
    } else if (!before) {
      page = { rows: [], rest: [], failed: true };
    }
    if (found?.rows.length === 0 && found.rest.length > 0 && Date.now() < deadline) return search(deadline);
    draw();
  }

  function apply() {
    const { entity, field, since, until } = Object.fromEntries(new FormData(form));
    // As in the list, a time with no date is of today, and stands for its whole second.
    const dated = (time) => time.trim().replace(/^(?=\d\d:)/, `${format.date(Date.now())} `);
    filter = { entity, field: field.trim(), since: dated(since), until: dated(until).replace(/:\d\d:\d\d$/, "$&.999") };
    [page, searching, mode] = [null, null, "live"];
    if (filter.since || filter.until) return search();
    draw();
    refresh();
  }

  function setPeriod(since, until) {
    form.elements.since.value = since ? format.time(Date.parse(since)) : "";
    form.elements.until.value = until ? format.time(Date.parse(until)) : "";
    apply();
  }

  function showEntity(entity) {
    dialog.close();
    form.elements.entity.value = entity;
    apply();
  }

  form.addEventListener("submit", (event) => (event.preventDefault(), apply()));
  form.addEventListener("reset", () => setTimeout(apply)); // the fields are cleared after this event
  dialog.addEventListener("click", (event) => event.target === dialog && event.offsetX < 0 && dialog.close());
  // A mark redraws the list, so the button that opened the dialog may be gone.
  dialog.addEventListener("close", () => opened.byKeyboard && focusOn(list, opened.row.id));
  byId("older").addEventListener("click", () => searching || search());
  byId("pause").addEventListener("click", () => {
    if (mode !== "live") return setPeriod();
    mode = "paused";
    draw();
  });

  return {
    filter: () => filter,
    showPeriod(since, until) {
      form.elements.entity.value = form.elements.field.value = "";
      setPeriod(since, until);
      byId("alerts").scrollIntoView({ block: "nearest" });
    },
    /** `asked` is the filter that the state was asked for with. */
    update(state, asked) {
      marks = state.fleet.marks;
      const held = page && (pointedAt() || dialog.open);
      if (mode === "live" && asked === filter && !held) page = state.alerts;
      if (dialog.open) drawOpened();
      draw();
    },
  };
})();
