// An open pair: its faces beside each model's verdict, with the attributes that differ first.
const READINGS = { y: "yes", n: "no", r: "refusal", u: "unclear", "-": "not asked" };
const VERDICTS = { ...READINGS, y: "same", n: "different" };

function opened(index, chosen) {
  const pair = data.pairs[index];
  const unmade = data.checks.filter((check) => !(pair.checks ?? "").split(";").includes(check));
  const unchecked = unmade.length && element("p", "note", `Not checked for: ${unmade.map(meaning).join("; ")}.`);
  const about = element("div", "", faces(pair), ...facts(pair), unchecked, markBox(pair), ...personBoxes(pair), edits(index));
  return [about, element("div", "", ...data.models.map((model) => said(model, index, model === chosen)))];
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
  return Object.assign(element("details", "said", summary, ...body), { name: "model", open });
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
    alike.length && element("details", "alike", folded, table("Question", alike)),
  ];
}

function conditions(model, index) {
  if (!model.conditions.length) return null;
  const lines = model.conditions.map(({ name, said, reasoning }) => {
    const verdict = VERDICTS[said[index]];
    const text = reasoning[index] && element("p", "raw", reasoning[index]);
    return element("div", "", `With ${name} `, tag(verdict, verdict !== truth(data.pairs[index])), text);
  });
  return element("details", "under", element("summary", "", "Under each condition"), ...lines);
}
