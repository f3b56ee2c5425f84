// Does one thing at a time, so that a key never answers a row that isn't on show yet.
import { byId, showOnly } from "../dom.js";
import { clearNotice, notice } from "./notices.js";

const PARTS = ["waiting", "back", "desk", "history", "done", "list", "progress", "controls", "last", "finality"];
const SLOW = 700;
let queue = Promise.resolve();
let waiting = 0;

export const showParts = (...ids) => showOnly(PARTS, ids);

// Runs the `action` after all earlier ones, and shows its error.
export function inTurn(action) {
  waiting += 1;
  document.body.ariaBusy = true;
  queue = queue.then(async () => {
    try {
      await action();
    } catch (error) {
      notice("failure", error.message, { bad: true });
    }
    waiting -= 1;
    document.body.ariaBusy = waiting > 0;
  });
}

export const isBusy = () => waiting > 0;

// Runs an `action` that answers the row on show, unless that row is already on its way out.
export function ifIdle(action) {
  if (isBusy()) return notice("early", "That answer came before the page was ready for it, and was not taken.");
  for (const topic of ["early", "failure", "answer"]) clearNotice(topic);
  inTurn(action);
}

// Says so if the server takes long to confirm that it has saved an answer.
export async function untilSaved(saving) {
  const timer = setTimeout(() => notice("saving", "Your answer is not confirmed yet. Keep this page open."), SLOW);
  try {
    return await saving;
  } catch (error) {
    throw new Error(`That answer was not saved. ${error.message}`);
  } finally {
    clearTimeout(timer);
    clearNotice("saving");
  }
}

export function enableButtons(enabled) {
  for (const id of ["yes", "no", "pending", "skip", "undo"]) byId(id).disabled = !enabled.includes(id);
}
