// The reason and the note that go with the next answer.
import { byId, element, text } from "./dom.js";

const offeredReasons = []; // It only grows, so that a key keeps its reason while the page is open.
const drafts = new Map(); // What was typed for a row and not sent, by the row's number.
let shownRow = null;

function markChosen() {
  for (const chip of byId("reasons").children) chip.ariaPressed = chip.value === byId("reason").value;
}

function keepDraft() {
  drafts.set(shownRow, { reason: byId("reason").value, note: byId("note").value });
  markChosen();
}

export const dropDraft = (row) => drafts.delete(`${row}`);

// Chooses the reason at this place of the list, or none if it is chosen already.
export function toggleReason(place) {
  const reason = offeredReasons[place];
  if (reason === undefined) return;
  byId("reason").value = byId("reason").value === reason ? "" : reason;
  keepDraft();
}

// Starts anew for the row on show: with the team's `reasons`, and its draft or an `earlier` answer.
export function showRemarks(reasons, earlier) {
  offeredReasons.push(...reasons.filter((reason) => !offeredReasons.includes(reason)));
  shownRow = byId("row").dataset.row;
  const filled = drafts.get(shownRow) ?? earlier;
  const chips = offeredReasons.map((reason, place) => {
    const key = place < 9 && element("kbd", {}, `${place + 1}`);
    const onclick = (event) => {
      toggleReason(place);
      if (event.detail) byId("main").focus();
    };
    return element("button", { value: reason, onclick }, text("span", "", reason), key);
  });
  byId("reasons").replaceChildren(...chips);
  byId("reason").value = filled?.reason ?? "";
  byId("note").value = filled?.note ?? "";
  markChosen();
}

// What goes with a `verdict`. The reason for an `earlier` answer doesn't pass to another one.
export function remarksFor(verdict, earlier) {
  const reason = byId("reason").value.trim();
  const isOutdated = earlier && earlier.verdict !== verdict && earlier.reason === reason;
  return { reason: isOutdated ? "" : reason, note: byId("note").value.trim() };
}

for (const id of ["reason", "note"]) byId(id).addEventListener("input", keepDraft);
