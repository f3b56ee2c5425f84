// The one-file page: it shows a sheet's rows one at a time.
import { showCard } from "./card.js";
import { onButtons } from "./controls.js";
import { byId, element, number, showOnly, text } from "./dom.js";
import { dropDraft, remarksFor, showRemarks } from "./remarks.js";
import { remarksOf, setup, showStanding, tag, wordFor } from "./setup.js";
import { answers, download, kept, load, save } from "./sheet_file.js";

let place = -1; // of the row on show
let reopened = []; // the places of the skipped rows that are to come again

function showView(view) {
  showOnly(["desk", "done", "past"], [view]);
  byId("controls").hidden = view === "past";
  byId("show-answers").ariaPressed = view === "past";
  for (const id of ["yes", "no", "pending", "skip"]) byId(id).disabled = view !== "desk";
}

function showRow(at) {
  const given = answers();
  place = at;
  showView(at < 0 ? "done" : "desk");
  if (at < 0) return;
  const reasons = [...setup.reasons, ...given.map((answer) => answer?.reason)];
  showCard(setup.rows[at]);
  showStanding(given[at]);
  showRemarks([...new Set(reasons.filter(Boolean))], given[at]);
}

function refresh() {
  const given = answers();
  const count = (verdict) => given.filter((answer) => answer?.verdict === verdict).length;
  const done = given.filter(Boolean).length;
  const tally = ["yes", "no", "pending", "skipped"].filter(count).map((verdict) => `${wordFor(verdict)}: ${number(count(verdict))}`);
  byId("status").textContent = `${number(done)} of ${number(given.length)} done`;
  byId("summary").textContent = tally.join(" · ");
  byId("name").value = kept.reviewer;
  Object.assign(byId("bar"), { max: given.length, value: done });
  byId("undo").disabled = byId("download").disabled = !done;
  byId("again").hidden = !count("skipped");
  showRow(reopened[0] ?? given.indexOf(null));
}

function change(steps) {
  kept.steps = steps;
  save();
  refresh();
}

function answer(verdict) {
  reopened = reopened.filter((each) => each !== place);
  dropDraft(setup.rows[place].row);
  change([...kept.steps, { place, verdict, ...remarksFor(verdict, answers()[place]) }]);
}

function undo() {
  const last = kept.steps.at(-1);
  change(kept.steps.slice(0, -1));
  showRow(last.place);
}

function showAnswers() {
  const line = (given) => {
    const row = setup.rows[given.place];
    const about = element("span", { className: "text" }, text("b", "", row.title), text("span", "soft", remarksOf(given)));
    const onclick = () => {
      showRow(given.place);
      byId("main").focus();
    };
    const picture = row.picture && element("img", { src: row.picture, alt: "" });
    return element("li", {}, element("button", { className: "line", onclick }, picture, about, tag(given.verdict)));
  };
  byId("lines").replaceChildren(...answers().filter(Boolean).map(line));
  showView("past");
}

onButtons({
  yes: () => answer("yes"),
  no: () => answer("no"),
  pending: () => answer("pending"),
  skip: () => answer("skipped"),
  undo,
  download,
  finish: download,
  "show-answers": () => (byId("past").hidden ? showAnswers() : refresh()),
  restart() {
    if (!confirm("Forget all your answers?")) return;
    reopened = [];
    change([]);
  },
  again() {
    reopened = answers().filter((given) => given?.verdict === "skipped").map((given) => given.place);
    refresh();
  },
});
byId("name").addEventListener("input", () => {
  kept.reviewer = byId("name").value.trim();
  save();
});
addEventListener("storage", () => {
  load(); // the same page is open in another tab
  refresh();
});
load();
save(); // to learn before the first answer whether the browser keeps any
refresh();
byId("main").focus();
