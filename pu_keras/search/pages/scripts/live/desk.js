// What judging the next row and answering an opened one have in common.
import { showCard } from "../card.js";
import { byId, element, text } from "../dom.js";
import { dropDraft, showRemarks } from "../remarks.js";
import { showStanding, wordFor } from "../setup.js";
import { ask } from "./api.js";
import { notice } from "./notices.js";
import { reviewer } from "./person.js";
import { pollSoon } from "./progress.js";
import { untilSaved } from "./turns.js";

async function showAlike(row) {
  const pictures = await ask("alike", { reviewer, row: row.row }, { patient: true }).catch(() => []);
  if (!pictures.length || byId("row").dataset.row !== `${row.row}` || byId("row").querySelector(".alike")) return;
  const images = pictures.map((src) => element("img", { src, alt: "A known positive" }));
  byId("row").append(text("h2", "", "The most similar known positives"), element("div", { className: "alike" }, images));
}

// Shows a row, with the team's `reasons` and the remarks of an `earlier` answer.
export function showDesk(row, reasons, earlier) {
  showCard(row);
  showStanding(row.own, row.history?.filter((answer) => answer.stands));
  showRemarks(reasons, earlier);
  if (row.picture) showAlike(row);
}

// Sends an answer to a row as it was shown. It returns whether the answer was taken.
export async function send(row, answer) {
  const { unseen } = await untilSaved(ask("answer", { reviewer, row: row.row, seen: row.seen, ...answer }));
  pollSoon();
  if (unseen) {
    const who = unseen.reviewer === reviewer ? "you, in another tab," : unseen.reviewer || "somebody";
    const message = `Your answer was not taken: meanwhile ${who} answered “${wordFor(unseen.verdict)}” for “${row.title}”.`;
    notice("answer", message, { bad: true, link: element("a", { href: `#row/${row.row}` }, "Open it") });
  } else if (answer.verdict !== "withdrawn") dropDraft(row.row);
  return !unseen;
}
