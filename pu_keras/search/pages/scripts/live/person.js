// Who is reviewing. The browser remembers the name, and the ledger knows that person's other names.
import { byId, showOnly } from "../dom.js";
import { ask, token } from "./api.js";

const storageKey = `pu-keras-reviewer-${token.slice(0, 8)}`;
let onChange = () => {};

export let reviewer = "";

// A tab keeps its own reviewer, and a new tab starts with the latest one.
function remembered() {
  try {
    return sessionStorage.getItem(storageKey) ?? localStorage.getItem(storageKey) ?? "";
  } catch {
    return "";
  }
}

export function setReviewer(name) {
  if (name === reviewer) return;
  reviewer = byId("person").textContent = name;
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(storageKey, name);
  } catch {
    // The page then asks again after a reload.
  }
}

function openDialog(isNew) {
  showOnly(["begin", "names", "rename", "switch", "keep-name", "name-problem"], isNew ? ["begin", "names"] : ["rename", "switch", "keep-name"]);
  byId("naming-title").textContent = isNew ? "Who is reviewing?" : "Change your name";
  byId("name").value = isNew ? "" : reviewer;
  byId("naming").showModal();
  byId("name").focus();
}

async function takeName(name, isRenaming) {
  try {
    if (!name.trim()) throw new Error("Please give a name.");
    const reply = await ask(isRenaming ? "rename" : "meet", { reviewer: isRenaming ? reviewer : name, name });
    setReviewer(reply.reviewer);
  } catch (error) {
    return Object.assign(byId("name-problem"), { textContent: error.message, hidden: false });
  }
  byId("naming").close();
  byId("main").focus();
  onChange();
}

// Calls `action` once the reviewer is known, and again whenever that changes.
export function whenNamed(action) {
  onChange = action;
  setReviewer(remembered());
  if (reviewer) action();
  else openDialog(true);
}

byId("person").onclick = () => openDialog(false);
byId("switch").onclick = () => openDialog(true);
byId("keep-name").onclick = () => byId("naming").close();
byId("begin").onclick = () => takeName(byId("name").value, false);
byId("rename").onclick = () => takeName(byId("name").value, true);
for (const button of byId("names").children) button.onclick = () => takeName(button.textContent, false);
byId("name").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) takeName(byId("name").value, byId("begin").hidden);
};
byId("naming").onclose = () => reviewer || openDialog(true);
