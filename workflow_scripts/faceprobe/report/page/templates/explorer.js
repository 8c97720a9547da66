// The list of pairs. The address holds its filters, its length and the open pair, as #pairs?setup=…
const PAGE = data.models.length ? 12 : 200;
const PREFIX = "#pairs?";
const fields = [...$("filters").elements].filter((field) => field.name);
let view = new URLSearchParams();
let [matches, listedFor] = [[], null];
let lastOpened = -1; // The pair to go back to in the list.

const wanted = (name) => view.get(name) ?? "";
const chosenModels = () => data.models.filter((model) => ["", model.name].includes(wanted("model")));

function addressWith(changes) {
  const entries = Object.entries({ ...Object.fromEntries(view), ...changes });
  return PREFIX + new URLSearchParams(entries.filter(([, value]) => value));
}

function go(changes, how = "pushState", state = {}) {
  history[how]({ ...history.state, ...state }, "", addressWith(changes));
  show();
}

function passesAudit(pair, audit) {
  if (audit === "yes") return Boolean(pair.flags);
  if (audit === "no") return Boolean(pair.checks) && !pair.flags;
  return !audit || flagsOf(pair).includes(audit);
}

const searchWords = () => wanted("q").toLowerCase().split(/\s+/).filter(Boolean);

function isFound(index, model) {
  if (!wanted("q")) return true;
  const pair = data.pairs[index];
  const texts = [pair.id, data.images[pair.a], data.images[pair.b], ...pair.people];
  if (model) {
    const reasoning = model.conditions.map(({ reasoning }) => reasoning[index]);
    texts.push(model.name, verdictWords(model, index), model.text[index], ...reasoning);
  }
  const text = texts.join("\n").toLowerCase();
  return searchWords().every((word) => text.includes(word));
}

// The models whose answers to this pair pass the filters.
function fitting(index) {
  return chosenModels().filter(
    (model) =>
      model.shown[index] &&
      (!wanted("wrong") || model.verdict[index] !== truth(data.pairs[index])) &&
      (!wanted("incoherent") || model.coherent[index] === false) &&
      isFound(index, model),
  );
}

function matching() {
  const [setup, audit, kind, marked] = ["setup", "flagged", "truth", "marked"].map(wanted);
  const isAboutModels = ["model", "wrong", "incoherent"].some(wanted);
  return [...data.pairs.keys()].filter((index) => {
    const pair = data.pairs[index];
    return (
      (!setup || data.setups[setup]?.includes(pair.setup)) &&
      ["", truth(pair)].includes(kind) &&
      passesAudit(pair, audit) &&
      (!marked || marksOf(pair).some((mark) => marks.has(mark))) &&
      ((!isAboutModels && isFound(index)) || fitting(index).length > 0)
    );
  });
}

function outcome(index) {
  const models = chosenModels().filter((model) => model.shown[index]);
  if (models.length < 2) return models.length && verdictTag(models[0], index);
  const right = models.filter((model) => model.verdict[index] === truth(data.pairs[index])).length;
  return tag(`${right} of ${models.length} right`, 2 * right < models.length);
}

function card(index) {
  const pair = data.pairs[index];
  const link = element("a", "", faces(pair));
  link.href = addressWith({ pair: pair.id, shown: "" });
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ pair: pair.id }, "pushState", { fromList: true });
  };
  const about = element("div", "", link, ...facts(pair), element("footer", "", markBox(pair), outcome(index)));
  const node = element("article", "card", about, !data.models.length && edits(index));
  node.dataset.pair = pair.id;
  return node;
}

// Marking a pair leaves the list as it is, so that no other pair slides under the pointer.
function showList() {
  for (const field of fields) field[field.type === "checkbox" ? "checked" : "value"] = wanted(field.name);
  const filters = addressWith({ pair: "", shown: "" });
  if (filters !== listedFor) {
    [matches, listedFor] = [matching(), filters];
    $("cards").replaceChildren();
  }
  const length = Number(wanted("shown")) || PAGE;
  $("cards").append(...matches.slice($("cards").children.length, length).map(card));
  $("count").value = `${matches.length} of ${data.pairs.length} pairs`;
  $("to-pairs")?.setAttribute("href", addressWith({ pair: "" }));
  $("more").hidden = $("cards").children.length >= matches.length;
}

function showPair() {
  const index = data.pairs.findIndex((pair) => pair.id === view.get("pair"));
  $("gone").hidden = index >= 0 || !wanted("pair");
  $("gone").textContent = `This page has no pair ${wanted("pair")}. The link may be from another run of the study.`;
  if (index < 0) {
    view.delete("pair");
    $("pair").close();
    return returnToList();
  }
  const place = matches.indexOf(index);
  lastOpened = index;
  showOpened(index, fitting(index).length ? fitting(index) : chosenModels());
  $("place").value = data.pairs[index].id + (place < 0 ? "" : `: ${place + 1} of ${matches.length}`);
  for (const [id, neighbour] of [["previous", matches[place - 1]], ["next", matches[place + 1]]]) {
    $(id).ariaDisabled = neighbour === undefined;
    $(id).onclick = () => neighbour === undefined || go({ pair: data.pairs[neighbour].id }, "replaceState");
  }
  if (!$("pair").open) $("pair").showModal();
  if (!$("pair").contains(document.activeElement)) $("close").focus();
  $("pair").scrollTop = 0;
}

function returnToList() {
  const place = matches.indexOf(lastOpened);
  lastOpened = -1;
  if (place < 0) return;
  if (place >= $("cards").children.length) go({ shown: place + 1 }, "replaceState");
  const card = $("cards").children[place];
  card.querySelector("a").focus({ preventScroll: true });
  // The browser first restores where the page was scrolled to when the pair was opened.
  const address = location.hash;
  requestAnimationFrame(() => address === location.hash && card.scrollIntoView({ block: "nearest" }));
}

// An address of a section leaves the list as it is.
function show() {
  if (location.hash.startsWith(PREFIX)) view = new URLSearchParams(location.hash.slice(PREFIX.length));
  else view.delete("pair");
  if (wanted("setup") === "All" && !data.setups.All) view.delete("setup"); // It is every pair.
  showList();
  showPair();
}

// An entry of the history has a state once it has been seen, and the browser then scrolls by itself.
function arrive() {
  const seen = history.state;
  for (const id of seen?.unfolded ?? []) $(id)?.setAttribute("open", "");
  if (!location.hash) view = new URLSearchParams();
  if (!seen) listedFor = null;
  show();
  if (!seen && location.hash.startsWith(PREFIX)) moveToList();
  noteFolds();
}

function moveToList() {
  $("explorer").scrollIntoView();
  $("explorer").focus({ preventScroll: true });
}

function noteFolds() {
  const unfolded = [...document.querySelectorAll("details[id][open]")].map(({ id }) => id);
  history.replaceState({ ...history.state, unfolded }, "");
}

$("filters").oninput = ({ target }) => {
  const value = target.type === "checkbox" ? target.checked && "on" : target.value;
  go({ [target.name]: value, shown: "" }, target.name === "q" && wanted("q") ? "replaceState" : "pushState");
};
$("filters").onsubmit = (event) => event.preventDefault();
$("more").onclick = () => {
  const before = $("cards").children.length;
  go({ shown: before + 2 * PAGE }, "replaceState");
  $("cards").children[before].querySelector("a").focus();
};
$("close").onclick = () => $("pair").close();
$("pair").onclose = () => {
  if ($("pair").open || !view.has("pair")) return;
  if (history.state?.fromList) history.back();
  else go({ pair: "" }, "replaceState");
};
$("pair").addEventListener("click", ({ target }) => target === $("pair") && $("pair").close());
$("pair").onkeydown = ({ key, altKey }) => altKey || $({ ArrowLeft: "previous", ArrowRight: "next" }[key])?.click();
$("copy")?.addEventListener("click", async () => {
  await navigator.clipboard.writeText($("paragraph").textContent);
  $("copy").textContent = "Copied";
});
if (!navigator.clipboard) $("copy")?.remove();
// A link to the address that the page already has makes no new entry, and must lead there all the same.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.hash !== location.hash || !location.hash.startsWith(PREFIX) || view.has("pair")) return;
  listedFor = null;
  show();
  moveToList();
});
addEventListener("toggle", ({ target }) => target.id && noteFolds(), true);
addEventListener("hashchange", arrive);
arrive();
