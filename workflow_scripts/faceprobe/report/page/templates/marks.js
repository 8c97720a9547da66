// The pairs and people that are marked as mislabelled. The browser keeps them, for every page of this study.
// Each is a row of the exclusions as JSON, with the images alone, since a list's ids can change.
const markOf = (pair) => JSON.stringify([null, null, data.images[pair.a], data.images[pair.b]]);
const markOfPerson = (identity) => JSON.stringify([null, null, null, null, identity]);
const peopleOf = (pair) => [...new Set(pair.people.filter((identity) => identity !== null))];
const marksOf = (pair) => [markOf(pair), ...peopleOf(pair).map(markOfPerson)];
const excluded = new Set(
  data.exclusions.map(([, , a, b, identity]) => (identity ? markOfPerson(identity) : JSON.stringify([null, null, a, b]))),
);
let marks = new Set();
let marksAreKept = true;

function loadMarks() {
  try {
    marks = new Set(JSON.parse(localStorage.getItem(data.marksKey)));
  } catch {
    marksAreKept = false;
  }
  showMarks();
}

function keepMarks() {
  try {
    localStorage.setItem(data.marksKey, JSON.stringify([...marks]));
  } catch {
    marksAreKept = false;
  }
  showMarks();
}

const newMarks = () => [...marks].filter((mark) => !excluded.has(mark));

function showMarks() {
  const here = new Set(data.pairs.flatMap(marksOf));
  const [count, elsewhere] = [newMarks().length, newMarks().filter((mark) => !here.has(mark)).length];
  $("marks").hidden = !count;
  $("marked").value =
    `${count} marked${elsewhere ? `, ${elsewhere} on another page of this study` : ""}` +
    (marksAreKept ? "" : ". This browser will forget them, so save");
  for (const box of document.querySelectorAll("[data-mark]")) box.checked = marks.has(box.dataset.mark);
}

const markBox = (pair) => checkbox(markOf(pair), " Mislabelled");
const personBoxes = (pair) =>
  peopleOf(pair).map((identity) => element("p", "", checkbox(markOfPerson(identity), ` Exclude all images of ${identity}`)));

function checkbox(mark, label) {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked: marks.has(mark) });
  box.dataset.mark = mark;
  box.onchange = () => {
    marks[box.checked ? "add" : "delete"](mark);
    keepMarks();
  };
  return element("label", "", box, label);
}

// An apostrophe keeps a spreadsheet from running a cell as a formula. faceprobe takes it off again.
const csvCell = (text) => `"${(text ?? "").replace(/^('*[=+\-@\t\r])/, "'$1").replaceAll('"', '""')}"`;

$("save").onclick = () => {
  const rows = [...data.exclusions, ...newMarks().map((mark) => JSON.parse(mark))];
  const header = ["image", "pair_id", "image_a", "image_b", "identity"];
  const lines = [header, ...rows.map((row) => header.map((_, column) => csvCell(row[column]))), ""];
  const href = URL.createObjectURL(new Blob([lines.join("\n")], { type: "text/csv" }));
  Object.assign(element("a", ""), { href, download: "exclusions.csv" }).click();
};
$("clear").onclick = () => {
  if (!confirm("Unmark all of these?")) return;
  marks.clear();
  keepMarks();
};
addEventListener("storage", loadMarks);
loadMarks();
