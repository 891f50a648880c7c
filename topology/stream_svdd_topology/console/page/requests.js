"use strict";

const byId = (id) => document.getElementById(id);

/** Throws an Error with the server's words and its status. The status is undefined if nothing answered. */
async function ask(path, body, patienceMs = 90_000) {
  const response = await fetch(`api/${path}`, {
    method: "POST",
    headers: { "X-Stream-SVDD": "1" },
    body: typeof body === "string" ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  }).catch(() => Promise.reject(new Error("the console does not answer")));
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const plural = (count, noun) => `${format.count(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A time of today needs no date. */
function when(time) {
  const ms = Date.parse(time);
  const text = format.date(ms) === format.date(Date.now()) ? format.clock(ms) : format.time(ms);
  return h("time", { datetime: time, title: `${format.time(ms)} UTC` }, text);
}

function toast(text, tone) {
  const element = fill(byId("toast"), text);
  element.className = `banner ${tone}`;
  element.hidePopover(); // showing it anew puts it above an open dialog
  element.showPopover();
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => element.hidePopover(), 8000);
}

function confirmed(title, detail, verb) {
  const dialog = byId("confirm");
  const buttons = [h("button", { value: "" }, "Cancel"), h("button.primary", { value: "yes" }, verb)];
  fill(dialog, h("h2", title), h("p.muted", detail), h("form.actions", { method: "dialog" }, buttons));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(Boolean(dialog.returnValue)), { once: true }));
}

/** A button that gives an order, after asking `question` ([title, detail, verb]) if there is one. */
function orderButton(label, order, question) {
  const onclick = async () => {
    if (button.ariaBusy || (question && !(await confirmed(...question)))) return;
    button.ariaBusy = "true";
    const release = () => (button.ariaBusy = null);
    try {
      const outcome = await ask("order", order);
      toast(outcome.replace("`models unpin`", "you to unpin it"), "good");
      setTimeout(release, 5000); // by then, its effect has usually replaced it
    } catch (error) {
      toast(sentence(error.message), "bad");
      release();
    }
  };
  const button = h("button", { onclick, "data-key": order.id ?? `${order.action} ${order.version}` }, label);
  return button;
}

function markButton(marks, id, place) {
  return marks.some((mark) => mark.id === id)
    ? orderButton("Undo the mark", { action: "undo", id })
    : orderButton("Mark as normal", { action: "normal", id, place });
}

function focusOn(element, key) {
  element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Redraw an element if what it shows has changed, but never under a click, and keep the keyboard's place. */
const redraw = (() => {
  const shown = new WeakMap();
  return (element, facts, build) => {
    const digest = JSON.stringify(facts);
    if (shown.get(element) === digest || element.querySelector(":active")) return;
    shown.set(element, digest);
    const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
    fill(element, build());
    if (key) focusOn(element, key);
  };
})();
