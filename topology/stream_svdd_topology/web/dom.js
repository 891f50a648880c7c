"use strict";

/**
 * Build an element: h("td.number", {title: "…", onclick}, "text", child, [more]).
 * Whatever is not a node becomes text, so users' data can never become markup. null and false are left out.
 */
function h(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value); // a strict CSP refuses the attribute
    else element.setAttribute(key, value);
  }
  return fill(element, content);
}

/** Replace an element's content, by the same rules. */
function fill(element, ...content) {
  element.replaceChildren(...content.flat(Infinity).filter((part) => part != null && part !== false));
  return element;
}

/** A tone is accent, good, warn, bad or muted. */
function badge(text, tone = "muted") {
  return h(`span.badge.${tone}`, text);
}

function tile(label, value, note, tone = "plain") {
  return h(`div.tile.${tone}`, h("div.label", label), h("div.figure", value), h("div.note", note));
}

/** A column is a heading, or [heading, class]. A row is a list of cells. */
function table(columns, rows) {
  const specs = columns.map((column) => [column].flat());
  const head = specs.map(([heading, kind]) => h("th", { scope: "col", class: kind }, heading));
  const body = rows.map((cells) => h("tr", cells.map((cell, i) => h("td", { class: specs[i][1] }, cell))));
  return h("table", h("thead", h("tr", head)), h("tbody", body));
}

function empty(title, detail) {
  return h("div.empty", h("strong", title), detail && h("p", detail));
}
