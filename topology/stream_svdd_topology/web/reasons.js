"use strict";

/** An alert's reasons, [{field, value, expected, share}]: each value against the one expected. */
function reasonsTable(reasons) {
  const rows = reasons.map(({ field, value, expected, share }) => [
    h("bdi.mono", field),
    [h("bdi.mono.seen", format.value(value)), direction(value, expected)],
    h("bdi.mono", expected == null ? "–" : format.value(expected)),
    h("div.share", h("div.meter", h("div", { style: { width: `${100 * share}%` } })), format.percent(share)),
  ]);
  return h("div.reasons", table(["Field", "Value", "Expected", "Share of the gap"], rows));
}

/** The same on one line, with the first reason only. */
function reasonsLine([first, ...others]) {
  if (!first) return h("span.muted", "no single field stands out");
  const { field, value, expected } = first;
  const rounded = (given) => (Number.isFinite(given) && !Number.isInteger(given) ? format.number : format.value)(given);
  return h(
    "span.reason",
    h("bdi.mono", field),
    " is ",
    h("bdi.mono.seen", rounded(value)),
    expected != null && h("span.muted", ", expected ", h("bdi.mono", rounded(expected))),
    others.length > 0 && h("span.muted", ` · ${others.length} more`),
  );
}

function direction(value, expected) {
  if (typeof value !== "number" || typeof expected !== "number" || value === expected) return null;
  const [arrow, word] = value > expected ? ["↑", "higher"] : ["↓", "lower"];
  return h("span.muted", { role: "img", "aria-label": word }, ` ${arrow}`);
}
