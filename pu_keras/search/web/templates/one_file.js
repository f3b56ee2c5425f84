// The one-file page keeps its answers in the browser, until they are downloaded.
const sheet = {{ content | tojson }};
const rows = sheet.rows;
// A copy of the page has answers of its own.
const storageKey = `pu-keras-review-${sheet.draw}-${location.pathname}`;

// Each step is [row, answer]. A later step for the same row replaces an earlier one.
let steps = [];

function load() {
  try {
    steps = JSON.parse(localStorage.getItem(storageKey)) || [];
  } catch {
    byId("unsaved").hidden = false;
  }
}

function save() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(steps));
  } catch {
    byId("unsaved").hidden = false;
  }
}

function answers() {
  const result = rows.map(() => "");
  for (const [row, answer] of steps) result[row] = answer;
  return result;
}

function refresh() {
  const given = answers();
  const count = (answer) => given.filter((each) => each === answer).length;
  const done = rows.length - count("");
  byId("status").textContent = `${done} of ${rows.length} done`;
  Object.assign(byId("progress"), { max: rows.length, value: done });
  byId("undo").disabled = !steps.length;
  byId("download").disabled = !(count("yes") + count("no"));
  byId("again").hidden = !count("skip");
  byId("summary").textContent = `You answered yes for ${count("yes")} and no for ${count("no")}, and skipped ${count("skip")}.`;
  show(rows[given.indexOf("")]);
}

function change(action) {
  action();
  save();
  refresh();
}

function answer(value) {
  if (current) change(() => steps.push([rows.indexOf(current), value]));
}

function undo() {
  // Reopening the skipped rows was one action, so it is undone as one.
  const reopened = () => steps.length && steps.at(-1)[1] === "";
  change(() => {
    if (!reopened()) steps.pop();
    else while (reopened()) steps.pop();
  });
}

function list() {
  if (listing) return refresh();
  const past = answers().map((verdict, i) => ({ title: rows[i].title, verdict, i }));
  showAnswers(past.filter((each) => each.verdict), (each) => show(rows[each.i]));
}

function download() {
  const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
  const lines = answers().map((given, i) => [...rows[i].keys, given === "skip" ? "" : given, rows[i].offer]);
  const text = [sheet.header, ...lines].map((cells) => cells.map(quoted).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff" + text], { type: "text/csv" }));
  link.download = sheet.file;
  link.click();
}

listen({
  yes: () => answer("yes"),
  no: () => answer("no"),
  skip: () => answer("skip"),
  undo,
  list,
  download,
  finish: download,
  restart: () => confirm("Forget all your answers?") && change(() => { steps = []; }),
  again: () => change(() => answers().forEach((given, i) => given === "skip" && steps.push([i, ""]))),
});
addEventListener("storage", () => {  // the same page is open in another tab
  load();
  refresh();
});
load();
save();  // to learn before the first answer whether the browser keeps any
refresh();
