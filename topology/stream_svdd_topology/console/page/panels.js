"use strict";

/** The side of the page: incidents, models and marks. */
const panels = (() => {
  const TONES = { open: "bad", accepted: "accent", serving: "good", pinned: "warn", refused: "warn", "rolled back": "bad" };
  const state = (word) => word && badge(word, TONES[word]);
  const item = (title, note, ...actions) =>
    h("li", h("div", h("div.title", title), h("div.note", note)), h("div.actions", actions));

  function incident({ id, state: word, start, end, events, alerts }, marks) {
    const lasted = end && ` in ${format.duration(Math.max(Date.parse(end) - Date.parse(start), 1000) / 1000)}`;
    const mark = marks.find((mark) => mark.id === id);
    return item(
      [when(start), state(word), mark && badge(mark.mark, "good")],
      [`${plural(alerts, "alert")} of ${plural(events, "event")}`, lasted],
      h("button", { "data-key": `alerts ${id}`, onclick: () => alertList.showPeriod(start, end) }, "Alerts"),
      markButton(marks, id),
    );
  }

  function model(entry, all) {
    const { version, time, kept, verdict, reason } = entry;
    const name = h("strong", version ? `v${version}` : "Candidate");
    const gate = { passed: "passed the gate", refused: reason, "rolled back": `passed the gate; then ${reason}` }[verdict];
    const word = entry.state ?? (verdict === "passed" ? null : verdict);
    return item([name, state(word)], [when(time), gate && ` · ${gate}`], kept && modelButton(entry, all));
  }

  function modelButton({ version, state: word }, all) {
    if (word !== "serving" && word !== "pinned") {
      const detail = "Every scorer swaps to it, and retraining stops until you unpin it.";
      return orderButton("Pin", { action: "pin", version }, [`Serve model ${version}?`, detail, "Pin"]);
    }
    const before = all.find((other) => other.kept && other.version < version && other.state !== "rolled back");
    if (!before) return null;
    const detail = `It is withdrawn, and model ${before.version} is pinned in its place. Retraining stops until you unpin it.`;
    return orderButton("Roll back", { action: "rollback", version }, [`Roll back model ${version}?`, detail, "Roll back"]);
  }

  function mark({ id, mark: kind, made }) {
    const subject = kind === "drop" ? "Period" : id.includes(":incident:") ? "Incident" : "Alert";
    return item(
      [h("strong", subject), badge(kind, kind === "normal" ? "good" : "muted"), when(made)],
      h("span.mono", id),
      orderButton("Undo", { action: "undo", id }),
    );
  }

  return ({ incidents, models, marks, status }) => {
    redraw(byId("incidents"), [incidents, marks], () =>
      incidents.length
        ? h("ul.items", incidents.map((entry) => incident(entry, marks)))
        : empty("No incidents", "One opens when far more events alert than usual."),
    );
    redraw(byId("models"), [models, status.model_source], () =>
      models.length
        ? h("ul.items", models.map((entry) => model(entry, models)))
        : empty("No model has been published", status.model_source ? "The scorers serve a --model-file." : "The first is fitted after the warm-up."),
    );
    byId("marks").parentElement.hidden = marks.length === 0;
    redraw(byId("marks"), marks, () => h("ul.items", marks.map(mark)));
  };
})();
