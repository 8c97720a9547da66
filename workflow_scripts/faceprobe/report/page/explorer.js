"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (id) => document.getElementById(id);
const PAGE = data.models.length ? 20 : 200;
const READINGS = { y: "yes", n: "no", r: "refusal", u: "unclear", "-": "not asked" };
const VERDICTS = { ...READINGS, y: "same", n: "different" };
const marked = new Set();
let matches = [];

// Strings become text nodes, so nothing in the data is ever parsed as markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter((child) => child !== null));
  return node;
}

const tag = (text, bad) => element("span", bad ? "tag bad" : "tag", text);
const truth = (pair) => (pair.same ? "same" : "different");
const flagsOf = (pair) => (pair.flags ? pair.flags.split(";") : []);
const chosenModels = () => data.models.filter((model) => ["", model.name].includes($("model").value));

function passesAudit(pair, wanted) {
  if (wanted === "yes") return Boolean(pair.flags);
  if (wanted === "no") return Boolean(pair.checks) && !pair.flags;
  return !wanted || flagsOf(pair).includes(wanted);
}

function applyFilters() {
  const [setup, wantedTruth, audit] = ["setup", "truth", "flagged"].map((id) => $(id).value);
  const [wrong, incoherent, models] = [$("wrong").checked, $("incoherent").checked, chosenModels()];
  matches = [...data.pairs.keys()].filter((index) => {
    const pair = data.pairs[index];
    const fails = (model) =>
      (!wrong || model.verdict[index] !== truth(pair)) && (!incoherent || model.coherent[index] === false);
    return (
      (!setup || data.setups[setup]?.includes(pair.setup)) &&
      ["", truth(pair)].includes(wantedTruth) &&
      passesAudit(pair, audit) &&
      (!(wrong || incoherent) || models.some(fails))
    );
  });
  $("count").value = `${matches.length} of ${data.pairs.length} pairs`;
  $("cards").replaceChildren();
  showMore();
}

function showMore() {
  const shown = $("cards").children.length;
  $("cards").append(...matches.slice(shown, shown + PAGE).map(card));
  $("more").hidden = shown + PAGE >= matches.length;
}

const picture = (face, alt) => (face ? Object.assign(new Image(), { src: `data:image/webp;base64,${face}`, alt }) : null);

function face(image, person) {
  const name = data.images[image];
  const caption = element("figcaption", "", person ? `${name} (${person})` : name);
  return element("figure", "", picture(data.faces[image], name), caption);
}

function card(index) {
  const pair = data.pairs[index];
  const mark = Object.assign(element("input", ""), { type: "checkbox", checked: marked.has(pair) });
  mark.onchange = () => {
    marked[mark.checked ? "add" : "delete"](pair);
    $("save").disabled = !marked.size;
    $("save").textContent = `Save exclusions (${marked.size})`;
  };
  const cosine = pair.cosine === null ? "" : `, cosine ${pair.cosine.toFixed(2)}`;
  const unmade = data.checks.filter((check) => !(pair.checks ?? "").split(";").includes(check));
  const about = element(
    "div",
    "",
    element("div", "faces", face(pair.a, pair.people[0]), face(pair.b, pair.people[1])),
    element("p", "", element("b", "", pair.setup), `: ${pair.same ? "one person" : "two people"}${cosine}`),
    element("p", "", ...flagsOf(pair).map((flag) => tag(flag, true))),
    unmade.length ? element("p", "note", `Not checked: ${unmade.join(", ")}`) : null,
    element("label", "", mark, " Mislabelled"),
  );
  const verdicts = chosenModels().map((model) => said(model, index));
  const node = element("article", "card", about, element("div", "", ...verdicts), edits(index));
  node.dataset.pair = pair.id;
  return node;
}

function edits(index) {
  if (!data.edits[index]?.length) return null;
  const figures = data.edits[index].map(([name, images]) => {
    const shown = images.map(({ face, problem }) => (problem ? tag(problem, true) : picture(face, name)));
    return element("figure", "", ...shown, element("figcaption", "", name));
  });
  return element("div", "edits", ...figures);
}

function conditions(model, index) {
  if (!model.conditions.length) return null;
  const lines = model.conditions.map(({ name, said, reasoning }) => {
    const verdict = VERDICTS[said[index]];
    const text = reasoning[index] ? element("p", "raw", reasoning[index]) : null;
    return element("div", "", `${name} `, tag(verdict, verdict !== truth(data.pairs[index])), text);
  });
  return element("details", "under", element("summary", "", "Under each condition"), ...lines);
}

function said(model, index) {
  const [pair, verdict, text] = [data.pairs[index], model.verdict[index], model.text[index]];
  const right = verdict === truth(pair);
  const heading = element(
    "p",
    "",
    element("b", "", model.name),
    " ",
    tag(text === null ? "no answer" : `${verdict}: ${right ? "right" : "wrong"}`, !right),
    model.coherent[index] === false ? tag("incoherent", true) : null,
  );
  const agreement = `${model.agreed[index]} of ${model.compared[index]} attributes agree`;
  const details = element("details", "", element("summary", "", agreement));
  details.addEventListener("toggle", () => details.append(attributes(model, pair)), { once: true });
  return element("div", "said", heading, element("p", "raw", text), model.compared.some(Boolean) ? details : null, conditions(model, index));
}

function attributes(model, pair) {
  const rows = data.questions.map((question, column) => {
    const places = [pair.a, pair.b].map((image) => image * data.questions.length + column);
    const letters = places.map((place) => model.attributes[place]);
    const differs = ["yn", "ny"].includes(letters.join(""));
    const cells = places.map((place, side) => {
      const raw = place in model.unread ? `: ${model.unread[place]}` : "";
      return element("td", "", READINGS[letters[side]] + raw);
    });
    const mark = element("td", "", differs ? "≠" : "");
    return element("tr", differs ? "differs" : "", element("th", "", question), ...cells, mark);
  });
  const header = element("tr", "", ...["Question", "Left", "Right", ""].map((name) => element("th", "", name)));
  return element("table", "", element("thead", "", header), element("tbody", "", ...rows));
}

// An apostrophe keeps a spreadsheet from running a cell as a formula. faceprobe takes it off again.
const csvCell = (text) => `"${(text ?? "").replace(/^('*[=+\-@\t\r])/, "'$1").replaceAll('"', '""')}"`;

function saveExclusions() {
  const added = [...marked].map((pair) => [null, pair.id, data.images[pair.a], data.images[pair.b]]);
  const lines = [...data.exclusions, ...added].map((row) => row.map(csvCell).join(","));
  const file = new Blob([["image,pair_id,image_a,image_b", ...lines, ""].join("\n")], { type: "text/csv" });
  Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: "exclusions.csv" }).click();
}

document.addEventListener("click", (event) => {
  const cell = event.target.closest("[data-filters]");
  if (!cell) return;
  $("filters").reset();
  for (const [id, value] of Object.entries(JSON.parse(cell.dataset.filters))) $(id).value = value;
  applyFilters();
});
$("filters").onchange = applyFilters;
$("more").onclick = showMore;
$("save").onclick = saveExclusions;
applyFilters();
