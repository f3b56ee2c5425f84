// One row that was opened from a list: its history, a vote on it, or a final decision.
import { byId, element } from "../dom.js";
import { remarksFor } from "../remarks.js";
import { wordFor } from "../setup.js";
import { ask } from "./api.js";
import { send, showDesk } from "./desk.js";
import { showHistory } from "./history.js";
import { linkTo } from "./list.js";
import { notice } from "./notices.js";
import { reviewer } from "./person.js";
import { showTeam } from "./progress.js";
import { enableButtons, showParts } from "./turns.js";

let row = null;
let earlier = null; // the answer whose remarks were filled in

const isFinal = () => byId("final").checked;
const standing = () => (isFinal() ? row.decision : row.own);
const isOwn = (answer) => answer?.reviewer === reviewer;
const isFromConflicts = () => row.state === "conflicting" && byId("to-list").hash === "#conflicts";

// Another person's decision is changed only on purpose.
function mayChangeDecision(verb) {
  if (!isFinal() || !row.decision || isOwn(row.decision)) return true;
  return confirm(`${row.decision.reviewer || "Somebody"} has decided “${wordFor(row.decision.verdict)}”. ${verb} that final decision?`);
}

function showButtons() {
  const isSettled = row.label !== 0 || row.decision;
  // A vote counts for nothing against a label or a decision.
  const answers = isFinal() ? ["yes", "no"] : isSettled ? [] : ["yes", "no", "pending"];
  enableButtons([...answers, standing() && "undo"]);
  byId("undo").firstChild.textContent = "Withdraw";
  byId("skip").hidden = true;
  byId("settled").hidden = answers.length > 0;
}

// Links to the rows above and below this one in the list.
function showNeighbours() {
  const line = linkTo(row.row)?.parentElement;
  for (const [id, other] of Object.entries({ above: line?.previousElementSibling, below: line?.nextElementSibling })) {
    Object.assign(byId(id), { hidden: !other, href: other?.firstChild.href ?? "" });
  }
}

async function open(key, keepsMode = false) {
  const reply = await ask("row", { reviewer, row: key }).catch((error) => {
    showParts("back");
    throw error;
  });
  row = reply.row;
  if (!keepsMode) byId("final").checked = isFromConflicts();
  showTeam(reply);
  earlier = isOwn(standing()) ? standing() : null;
  showParts("back", "desk", "history", "controls", "finality");
  showDesk(row, reply.reasons, earlier);
  showHistory(row);
  showNeighbours();
  showButtons();
}

// After a decision on a row from the list of conflicts comes the next one, or that list.
async function openNextConflict() {
  const [next] = (await ask("rows", { reviewer, only: "conflicting" })).lines;
  if (!next) return location.replace("#conflicts");
  history.replaceState(null, "", `#row/${next.row}`);
  await open(next.row);
}

export const opened = {
  open: ({ key }) => open(Number(key)),
  async answer(verdict) {
    if (!mayChangeDecision("Replace")) return;
    const [decided, goesOn] = [row, isFinal() && isFromConflicts()];
    const sawVotes = row.history.some((answer) => !isOwn(answer) && ["yes", "no"].includes(answer.verdict));
    const isTaken = await send(row, { verdict, final: isFinal(), saw_votes: sawVotes, ...remarksFor(verdict, earlier) });
    if (!isTaken || !goesOn) return open(row.row, true);
    await openNextConflict();
    const link = element("a", { href: `#row/${decided.row}` }, "Change it");
    notice("decision", `Your final decision on “${decided.title}”: ${wordFor(verdict)}.`, { link });
  },
  async undo() {
    if (!mayChangeDecision("Withdraw")) return;
    await send(row, { verdict: "withdrawn", final: isFinal() });
    await open(row.row, true);
  },
};

byId("final").addEventListener("change", showButtons);
