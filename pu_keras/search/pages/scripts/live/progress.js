// Follows the search: the counts in the header, the audit and the stop, and the view of progress.
import { byId, number, saveFile } from "../dom.js";
import { words } from "../setup.js";
import { ask, pause } from "./api.js";
import { clearNotice, notice } from "./notices.js";
import { setReviewer } from "./person.js";
import { showParts } from "./turns.js";

const EVERY = 2500;
const SOON = 300;
const title = document.title;
const written = {};
let counts = { version: -1 };
let latest = { version: -1 };
let isDue = false;

function showHeader() {
  const { status } = latest;
  const parts = [`${number(counts.found)} ${words.found.toLowerCase()}`, `${number(counts.reviewed)} of ${number(counts.reviewed + counts.open)} read`];
  byId("status").textContent = parts.join(" · ");
  Object.assign(byId("conflict-count"), { textContent: number(counts.conflicts), hidden: !counts.conflicts });
  if (!status) return;
  const left = status.may_stop ? 0 : Math.max(1, status.more_to_review);
  Object.assign(byId("bar"), { max: status.reviewed + left || 1, value: status.reviewed });
  document.title = status.may_stop ? `You may stop · ${title}` : title;
}

function takeCounts(newer) {
  if (newer.version >= counts.version) counts = newer;
  showHeader();
}

// Takes in what most replies say of the reviewer and the counts.
export function showTeam(reply) {
  setReviewer(reply.reviewer);
  takeCounts(reply.counts);
}

// These two are the only HTML that the server sends, and its templates have escaped all text in it.
function write(id, html) {
  if (written[id] !== html) byId(id).innerHTML = written[id] = html;
}

async function poll() {
  const reply = await ask("progress", { known: latest.version });
  if (reply.problems.length) notice("ranking", reply.problems.join(" "));
  else clearNotice("ranking");
  if (!reply.progress) return;
  latest = reply.progress;
  write("banner", latest.banner);
  write("progress", latest.view);
  takeCounts(latest.counts);
}

export function pollSoon() {
  isDue = true;
}

// Asks for ever, and tells the `listener` each time which version the ledger has.
export async function follow(listener) {
  for (;;) {
    isDue = false;
    try {
      await poll();
      clearNotice("progress");
      listener(latest.version);
    } catch (error) {
      write("banner", "");
      latest = { version: -1 };
      notice("progress", `The figures can't be brought up to date. ${error.message}`, { bad: true });
    }
    for (let waited = 0; waited === 0 || (waited < EVERY && !isDue); waited += SOON) await pause(SOON);
  }
}

export const progress = {
  open() {
    showParts("progress");
    pollSoon();
  },
};

addEventListener("visibilitychange", pollSoon);
addEventListener("click", async ({ target }) => {
  const file = target.dataset?.file;
  if (!file) return;
  target.disabled = true;
  clearNotice("download");
  try {
    saveFile(await ask("download", { file }, { asFile: true }), file);
  } catch (error) {
    notice("download", error.message, { bad: true });
  }
  target.disabled = false;
});
