"use strict";

let latest = {};
let asks = 0;

async function refresh() {
  const [mine, filter] = [++asks, alertList.filter()];
  const state = await ask("state", { window_s: Number(byId("window").value), filter: { entity: filter.entity, field: filter.field } }, 5000).catch(
    (error) => (error.status === 401 ? null : { ...latest, lost: true }),
  );
  if (mine !== asks) return; // a later one has been sent
  byId("sign-in").hidden = Boolean(state);
  if (!state) {
    for (const id of ["fleet", "waiting", "window"]) byId(id).hidden = true;
    redraw(byId("health"), null, () => null);
    return redraw(byId("banners"), null, () => null);
  }
  overview((latest = state));
  if (!state.fleet) return;
  panels(state.fleet);
  if (!state.lost) alertList.update(state, filter);
}

async function keepRefreshing() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(keepRefreshing, 1000);
  }
}

byId("window").addEventListener("change", refresh);
byId("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await ask("sign-in", event.target.elements.token.value);
    event.target.reset();
    byId("toast").hidePopover();
    refresh();
  } catch (error) {
    toast(sentence(error.message), "bad");
  }
});
keepRefreshing();
