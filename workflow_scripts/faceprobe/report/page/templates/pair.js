// An open pair: its faces beside each model's verdict, with the attributes that differ first.
const READINGS = { y: "yes", n: "no", r: "refusal", u: "unclear", "-": "not asked" };
const VERDICTS = { ...READINGS, y: "same", n: "different" };

// A step to another pair keeps the folds and the focus. The open model stays open if it is among the `fitting`.
function showOpened(index, fitting) {
  const parts = () => [...$("opened").querySelectorAll("[data-part]")];
  const before = $("pair").open ? parts() : [];
  const wasOpen = new Set(before.filter(({ open }) => open).map(({ dataset }) => dataset.part));
  const focused = document.activeElement.closest("[data-part]")?.dataset.part;
  const chosen = fitting.find(({ name }) => wasOpen.has(`said ${name}`)) ?? fitting[0];
  $("opened").replaceChildren(...opened(index, chosen));
  for (const part of parts()) {
    if (part.matches(".alike, .under")) part.open = wasOpen.has(part.dataset.part);
    if (part.dataset.part === focused) part.querySelector("summary, input").focus({ preventScroll: true });
  }
}

// Names a part of an open pair, so that its like can be found in the next.
function part(name, node) {
  node.dataset.part = name;
  return node;
}

function opened(index, chosen) {
  const pair = data.pairs[index];
  const unmade = data.checks.filter((check) => !(pair.checks ?? "").split(";").includes(check));
  const unchecked = unmade.length && element("p", "note", `Not checked for: ${unmade.map(meaning).join("; ")}.`);
  const boxes = [markBox(pair), ...personBoxes(pair)].map((box, place) => part(`mark ${place}`, box));
  return [
    element("div", "", faces(pair), ...facts(pair)),
    element("div", "verdicts", ...data.models.map((model) => said(model, index, model === chosen))),
    element("div", "", unchecked, ...boxes, edits(index)),
  ];
}

function said(model, index, open) {
  const summary = element(
    "summary",
    "",
    element("b", "", model.name),
    verdictTag(model, index),
    model.coherent[index] === false && tag("incoherent", true),
    model.compared[index] && element("small", "", `${model.agreed[index]} of ${model.compared[index]} agree`),
  );
  const incoherent = "Incoherent: its verdict does not fit how many of its attribute answers agree.";
  const body = [
    element("p", "raw", model.text[index]),
    model.coherent[index] === false && element("p", "note", incoherent),
    ...attributes(model, data.pairs[index]),
    conditions(model, index),
  ];
  const fold = Object.assign(element("details", "said", summary, ...body), { name: "model", open });
  return part(`said ${model.name}`, fold);
}

function attributes(model, pair) {
  const [differing, alike] = [[], []];
  data.questions.forEach((question, column) => {
    const places = [pair.a, pair.b].map((image) => image * data.questions.length + column);
    const letters = places.map((place) => model.attributes[place]).join("");
    if (letters === "--") return;
    const cells = places.map((place, side) => {
      const raw = place in model.unread ? `: ${model.unread[place]}` : "";
      return element("td", "", READINGS[letters[side]] + raw);
    });
    const row = element("tr", ["yn", "ny"].includes(letters) ? "differs" : "", element("th", "", question), ...cells);
    (["yy", "nn"].includes(letters) ? alike : differing).push(row);
  });
  const table = (title, rows) => {
    const header = element("tr", "", ...[title, "Left", "Right"].map((name) => element("th", "", name)));
    return element("table", "", element("thead", "", header), element("tbody", "", ...rows));
  };
  const folded = element("summary", "", `${alike.length} answered alike`);
  return [
    differing.length && table("Not answered alike", differing),
    alike.length && part(`alike ${model.name}`, element("details", "alike", folded, table("Question", alike))),
  ];
}

function conditions(model, index) {
  if (!model.conditions.length) return null;
  const lines = model.conditions.map(({ name, said, reasoning }) => {
    const verdict = VERDICTS[said[index]];
    const text = reasoning[index] && element("p", "raw", reasoning[index]);
    return element("div", "", `${name} `, tag(verdict, verdict !== truth(data.pairs[index])), text);
  });
  const fold = element("details", "under", element("summary", "", "Under each condition"), ...lines);
  return part(`under ${model.name}`, fold);
}
