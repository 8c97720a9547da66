// The page's data, and the small pieces that both a card and an open pair are made of.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

// Strings become text nodes, so nothing in the data is ever parsed as markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

const tag = (text, bad) => element("span", bad ? "tag bad" : "tag", text);
const truth = (pair) => (pair.same ? "same" : "different");
const flagsOf = (pair) => (pair.flags ? pair.flags.split(";") : []);
const meaning = (term) => (Object.hasOwn(data.terms, term) ? data.terms[term] : null);
const picture = (face, alt) => face && Object.assign(new Image(), { src: `data:image/webp;base64,${face}`, alt });

function faces(pair) {
  const figures = [pair.a, pair.b].map((image, side) => {
    const [name, person] = [data.images[image], pair.people[side]];
    const caption = element("figcaption", "", person ? `${name} (${person})` : name);
    return element("figure", "", picture(data.faces[image], name), caption);
  });
  return element("div", "faces", ...figures);
}

function facts(pair) {
  const kind = meaning(pair.setup) ?? (pair.same ? "one person" : "two people");
  const cosine = pair.cosine === null ? "" : `; cosine ${pair.cosine.toFixed(2)}`;
  const flags = flagsOf(pair).map((flag) => element("p", "flag", tag(flag.replaceAll("_", " "), true), meaning(flag)));
  return [element("p", "", element("b", "", pair.setup), `: ${kind}${cosine}`), ...flags];
}

function verdictWords(model, index) {
  if (!model.shown[index]) return "not shown";
  if (model.text[index] === null) return "no answer";
  return `${model.verdict[index]}: ${model.verdict[index] === truth(data.pairs[index]) ? "right" : "wrong"}`;
}

const verdictTag = (model, index) =>
  tag(verdictWords(model, index), model.shown[index] && model.verdict[index] !== truth(data.pairs[index]));

function edits(index) {
  if (!data.edits[index]?.length) return null;
  const figures = data.edits[index].map(([name, images]) => {
    const shown = images.map(({ face, problem }) => (problem ? tag(problem, true) : picture(face, name)));
    return element("figure", "", ...shown, element("figcaption", "", name));
  });
  return element("div", "edits", ...figures);
}
