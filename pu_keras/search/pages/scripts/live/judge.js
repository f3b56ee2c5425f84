// The view in which the search chooses the rows.
import { byId, element } from "../dom.js";
import { remarksFor } from "../remarks.js";
import { wordFor } from "../setup.js";
import { ask } from "./api.js";
import { send, showDesk } from "./desk.js";
import { notice } from "./notices.js";
import { reviewer } from "./person.js";
import { showTeam } from "./progress.js";
import { enableButtons, showParts } from "./turns.js";

let row = null;
let last = null; // the vote that Undo withdraws
let earlier = null; // the answer whose remarks were filled in

// Shows the reviewer's next row. If it is the one whose vote was `undone`, its remarks come back.
async function open(undone) {
  let reply;
  try {
    while ((reply = await ask("next", { reviewer })).is_ranking) showParts("waiting");
  } catch (error) {
    row = null;
    showParts();
    throw error;
  }
  ({ row, last } = reply);
  showTeam(reply);
  showParts(row ? "desk" : "done", "controls", "last");
  enableButtons([...(row ? ["yes", "no", "pending", "skip"] : []), last && "undo"]);
  byId("undo").firstChild.textContent = "Undo";
  byId("skip").hidden = false;
  byId("last").textContent = last ? `Your last answer: ${wordFor(last.verdict)} · ${last.title}` : "";
  earlier = row?.row === undone?.row ? undone : row?.own;
  if (row) showDesk(row, reply.reasons, earlier);
}

export const judge = {
  open: () => open(),
  refresh: () => open(),
  // A row may have come free, or the server may be able to give one again.
  isStale: () => !row,
  async answer(verdict) {
    await send(row, { verdict, ...remarksFor(verdict, earlier) });
    await open();
  },
  async undo() {
    const undone = last;
    const isTaken = await send(undone, { verdict: "withdrawn" });
    await open(undone);
    if (!isTaken || row?.row === undone.row) return;
    const link = element("a", { href: `#row/${undone.row}` }, "Open it");
    notice("answer", `Your answer for “${undone.title}” is withdrawn.`, { link });
  },
};
