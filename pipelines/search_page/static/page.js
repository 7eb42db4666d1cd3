// Draws whatever the address asks for, and turns clicks and keys into new addresses.

import { ask, changed, encode, query } from "./address.js";
import { byId, counted, element, fill, name, thumbnail, when } from "./elements.js";
import { play, stopPlaying } from "./player.js";
import { VIEWS } from "./views.js";

const [words, player, grid] = ["words", "player", "results"].map(byId);
const openers = () => [...grid.querySelectorAll(".opener")];

let view;
let results = [];
let playing = 0;
let request = new AbortController();

async function drawHeader() {
  const { project, videos, hours, reports } = await ask("/api/overview");
  const length = hours < 2 ? counted(Math.round(hours * 60), "minute") : counted(Math.round(hours), "hour");
  fill(byId("library"), name(project), ` · ${counted(videos, "video")} · ${length}`);
  const links = Object.entries(reports).map(([model, title]) =>
    element("a", { href: `/reports/${model}`, target: "_blank" }, `${title} report`),
  );
  fill(byId("reports"), links.length ? links : element("span.quiet", {}, "No reports yet"));
}

function card(result, place) {
  const picture = thumbnail(result);
  picture.append(element("span.time", {}, when(result)));
  const opener = element(
    "button.opener",
    { onclick: () => open(place) },
    picture,
    element("span.caption", {}, view.caption(result)),
    element("span.source.quiet", {}, name(result.video), element("span", { title: "Score" }, view.score(result))),
  );
  return element("li", {}, opener, view.actions?.(result));
}

function drawAnswer(answer) {
  results = answer.results;
  fill(byId("notes"), answer.notes.map((note) => element("p.note", {}, note)));
  fill(byId("controls"), view.controls(answer));
  fill(byId("status"), view.status(answer));
  fill(grid, results.map(card));
  fill(byId("more"), view.more(answer));
}

function drawError(error) {
  results = [];
  for (const id of ["controls", "status", "results", "more"]) fill(byId(id));
  // An id in a link may be stale, and would then fail every later query too.
  const { video, like, minus, plus, label } = query();
  const restart = element("a", { href: `/?${encode({ view: query().view, q: query().q })}` }, "Start afresh");
  const stale = (video || like || minus || plus || label) && [" ", restart];
  fill(byId("notes"), element("p.note", { role: "alert" }, error.message, stale));
}

async function draw() {
  const { view: asked, ...values } = query();
  const chosen = VIEWS.has(asked) ? asked : "moments";
  request.abort();
  const { signal } = (request = new AbortController());
  player.close();
  if (view !== VIEWS.get(chosen)) for (const id of ["notes", "controls", "results", "more"]) fill(byId(id));
  view = VIEWS.get(chosen);
  for (const tab of byId("views").children) tab.ariaCurrent = tab.dataset.view === chosen ? "page" : null;
  byId("search").hidden = !view.placeholder;
  Object.assign(words, { value: values.q ?? "", placeholder: view.placeholder ?? "" });
  document.title = [values.q ?? values.label, "showtell"].filter(Boolean).join(" · ");
  grid.ariaBusy = "true";
  fill(byId("status"), "Searching…");
  drawHeader().catch(() => {}); // the query's own error says why
  const answer = await ask(`/api/${chosen}?${encode(values)}`, signal).catch((error) => error);
  if (signal.aborted) return;
  const focused = openers().indexOf(document.activeElement.closest("li")?.firstChild);
  (answer instanceof Error ? drawError : drawAnswer)(answer);
  grid.ariaBusy = "false";
  if (!results.length) words.focus();
  else openers()[focused]?.focus({ preventScroll: true });
}

function go(address) {
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  return draw();
}

function open(place) {
  const result = results[place];
  if (!result) return;
  playing = place;
  fill(byId("playing"), name(result.video), element("span.quiet", {}, when(result)));
  fill(byId("details"), view.details(result));
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === results.length - 1;
  if (!player.open) player.showModal();
  byId("playing").focus();
  play(result);
}

function keyInPlayer(event) {
  if (event.target.closest("video")) return; // its own controls take the keys
  const video = player.querySelector("video");
  if (event.key === "ArrowLeft") open(playing - 1);
  else if (event.key === "ArrowRight") open(playing + 1);
  else if (event.key === " " && video && !event.target.closest("button")) {
    video.paused ? video.play().catch(() => {}) : video.pause();
  } else return;
  event.preventDefault();
}

function keyInPage(event) {
  const all = openers();
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const place = all.indexOf(event.target);
  if (event.key === "/" && event.target !== words) {
    words.focus();
    words.select();
  } else if (event.key === "ArrowDown" && event.target === words) all[0]?.focus();
  else if (step && place >= 0) (place + step < 0 ? words : all[place + step])?.focus();
  else return;
  event.preventDefault();
}

document.onkeydown = (event) => {
  if (!(event.altKey || event.ctrlKey || event.metaKey)) (player.open ? keyInPlayer : keyInPage)(event);
};
document.onclick = async (event) => {
  const link = event.target.closest("a[href^='/?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const [before, shown] = [query(), results.length];
  await go(link.getAttribute("href"));
  if (Number(query().top) > shown) openers()[shown]?.focus();
  else if (["q", "page"].some((key) => before[key] !== query()[key]) || !query().q) scrollTo(0, 0);
};
byId("search").onsubmit = (event) => {
  event.preventDefault();
  go(changed({ q: words.value.trim() }));
};
byId("previous").onclick = () => open(playing - 1);
byId("next").onclick = () => open(playing + 1);
byId("close").onclick = () => player.close();
player.onmousedown = (event) => event.target === player && player.close(); // the backdrop
player.onclose = () => {
  if (player.open) return; // this event comes late, and another result may be open by then
  stopPlaying();
  openers()[playing]?.focus({ preventScroll: grid.ariaBusy === "true" });
};
window.onpopstate = draw;
draw();
