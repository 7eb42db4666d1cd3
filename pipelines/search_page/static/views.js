// What each view makes of the server's answer: its controls, a result's caption, and the player's details.

import { ask, link, query } from "./address.js";
import { counted, element, fill, name, thumbnail } from "./elements.js";

const MOST_RESULTS = 200;
const ROLES = {
  like: { sign: "", button: "Start", hint: "Start an analogy from this" },
  minus: { sign: "−", button: "Minus", hint: "Take this away" },
  plus: { sign: "+", button: "Plus", hint: "Add this" },
};
const NONE_CHOSEN = { like: "", minus: "", plus: "" };

const row = (...children) => element("div.row", {}, children);

const score = (value) => (value >= 0.01 ? value.toFixed(2) : value.toPrecision(1));

const within = ({ within }) =>
  within && row(link("a.chip.on", { video: "" }, "Only in ", name(within), " ×"));

const onlyHere = (result) =>
  !query().video && link("a.chip", { video: result.video_id }, "Search only this video");

function more({ results }) {
  const top = Number(query().top ?? 12);
  const wanted = Math.min(2 * top, MOST_RESULTS);
  return results.length === top && wanted > top && link("a.chip", { top: wanted }, "Show more");
}

const moments = {
  placeholder: "What happens? For example: crack the eggs",
  controls: within,
  status: ({ results }) =>
    query().q ? counted(results.length, "moment") : "Describe a moment in your own words.",
  caption: (moment) => (moment.text ? element("q", { dir: "auto" }, moment.text) : element("i", {}, "Nothing is said")),
  score: (moment) => score(moment.score),
  details: (moment) => [
    element("p", {}, moments.caption(moment)),
    row(
      onlyHere(moment),
      element("span.quiet", {}, `Match with the narration ${moment.said.toFixed(2)}, with the picture ${moment.seen.toFixed(2)}`),
    ),
  ],
  more,
};

// The words stay while the three objects are being chosen, and give way to the analogy with the third.
function choose(role, object) {
  const chosen = { ...query(), [role]: object.id };
  const complete = Object.keys(ROLES).every((each) => chosen[each]);
  const made = link("a.chip", { [role]: object.id, ...(complete && { q: "" }) }, ROLES[role].button);
  made.classList.toggle("on", query()[role] === object.id);
  return Object.assign(made, { title: ROLES[role].hint });
}

function analogy({ chosen }) {
  const slots = Object.entries(ROLES).map(([role, { sign, button }]) => {
    const object = chosen[role];
    const slot = object
      ? link("a.slot", { [role]: "" }, thumbnail(object), element("span", {}, name(object.labels[0].text), " ×"))
      : element("span.slot.empty", {}, `Press ${button} on a result`);
    return [sign && element("b", {}, sign), slot];
  });
  return Object.keys(chosen).length > 0 && element("div", { id: "analogy" }, slots);
}

function description(object) {
  const list = element("div.labels");
  const line = ({ text, score }) => [
    link("a", { q: text }, name(text)),
    element("meter", { value: score }),
    element("span.quiet", {}, score.toFixed(2)),
  ];
  ask(`/api/objects/${object.id}`).then(
    ({ labels }) => fill(list, labels.map(line)),
    (error) => fill(list, error.message),
  );
  return list;
}

const objects = {
  placeholder: "Which object, in which state? For example: sliced onion",
  controls: (answer) => [
    within(answer),
    analogy(answer),
    !answer.results.length && row(answer.suggestions.map((q) => link("a.chip", { q }, name(q)))),
  ],
  status({ results }) {
    const { q, like, minus, plus } = query();
    if (!q && !like) return "Name an object, or try one that the model was trained on.";
    const kind = q ? "" : minus && plus ? " by analogy" : " like the first";
    return counted(results.length, "object") + kind;
  },
  caption: (object) => element("b", {}, name(object.labels[0].text)),
  score: (object) => score(object.score),
  actions: (object) =>
    element(
      "div.row.actions",
      {},
      link("a.chip", { ...NONE_CHOSEN, q: "", like: object.id }, "Similar"),
      Object.keys(ROLES).map((role) => choose(role, object)),
    ),
  details: (object) => [description(object), row(objects.actions(object), onlyHere(object))],
  more,
};

const labels = {
  controls: ({ classes, label }) =>
    element(
      "div.row.classes",
      {},
      classes.map((each) =>
        link(
          each.label === label ? "a.chip.on" : "a.chip",
          { label: each.label, page: "" },
          name(each.label),
          element("small", {}, each.boxes.toLocaleString("en")),
        ),
      ),
    ),
  status({ classes, label }) {
    const shown = classes.find((each) => each.label === label);
    if (!shown) return "The detector found nothing that was spoken of.";
    return `${counted(shown.boxes, "box", "boxes")} in ${counted(shown.videos, "video")}, each with the words that named it`;
  },
  caption: ({ sentence: [before, named, after] }) =>
    element("q", { dir: "auto" }, before && `${before} `, element("mark", {}, named), after && ` ${after}`),
  score: (box) => score(box.score),
  details: (box) => element("p", {}, labels.caption(box)),
  more: ({ label, page, pages }) =>
    pages > 1 && [
      page > 1 && link("a.chip", { label, page: Math.min(page - 1, pages) }, "Previous"),
      element("span.quiet", {}, `Page ${page} of ${pages}`),
      page < pages && link("a.chip", { label, page: page + 1 }, "Next"),
    ],
};

export const VIEWS = new Map(Object.entries({ moments, objects, labels }));
