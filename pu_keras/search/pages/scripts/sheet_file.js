// The one-file page's answers: in the browser's storage, and as the filled sheet.
import { byId, saveFile } from "./dom.js";
import { setup } from "./setup.js";

// A copy of the page has answers of its own.
const storageKey = `pu-keras-answers-${setup.draw}-${location.pathname}`;

// Each step is an answer with the `place` of its row. It replaces earlier steps for that row.
export const kept = { steps: [], reviewer: "" };

function withStorage(action) {
  try {
    action();
  } catch {
    byId("unsaved").hidden = false;
  }
}

export const load = () => withStorage(() => Object.assign(kept, JSON.parse(localStorage.getItem(storageKey))));
export const save = () => withStorage(() => localStorage.setItem(storageKey, JSON.stringify(kept)));

// Each row's answer, or null.
export function answers() {
  const found = setup.rows.map(() => null);
  for (const step of kept.steps) found[step.place] = step;
  return found;
}

export function download() {
  const given = answers().map((answer) => answer && { ...answer, reviewer: kept.reviewer });
  const used = ["reviewer", "reason", "note"].filter((name) => given.some((answer) => answer?.[name]));
  // A spreadsheet would run a cell that starts like a formula.
  const guarded = (cell = "") => cell.replace(/(^|[;\t\r\n])(?=\s*[=+\-@＝＋－＠])/g, "$1'");
  const lines = setup.rows.map((row, i) => [...row.keys, ...used.map((name) => guarded(given[i]?.[name])), given[i]?.verdict ?? "", row.offer]);
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const table = [[...setup.keys, ...used, "verdict", "draw"], ...lines].map((line) => `${line.map(quoted).join(",")}\r\n`);
  saveFile(new Blob(["\ufeff", ...table], { type: "text/csv" }), setup.file);
}
