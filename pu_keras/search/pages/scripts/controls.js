// Keys and buttons. One press gives one action, however long it is held.
import { byId } from "./dom.js";
import { toggleReason } from "./remarks.js";

const BUTTONS = { y: "yes", i: "yes", n: "no", e: "no", m: "pending", p: "pending", s: "skip", u: "undo", backspace: "undo" };
const FIELDS = { r: "reason", t: "note" };
const DOUBLE_CLICK = 500;
const otherKeys = {};
let lastClick = -Infinity;

const isVisible = (id) => byId(id).getClientRects().length > 0;
const isTyping = (target) => target.matches?.("textarea, input:not([type=checkbox])");

export const onKeys = (actions) => Object.assign(otherKeys, actions);

// Gives the buttons with these ids their actions. The second half of a double click does nothing.
export function onButtons(actions) {
  for (const [id, action] of Object.entries(actions)) {
    byId(id).addEventListener("click", (event) => {
      // After the mouse, Space and the arrows scroll the row, and don't press the button again.
      if (event.detail) byId("main").focus();
      if (event.detail > 1 && event.timeStamp - lastClick < DOUBLE_CLICK) return;
      lastClick = event.timeStamp;
      action();
    });
  }
}

function actionFor(key) {
  if (key in BUTTONS) return isVisible(BUTTONS[key]) && (() => byId(BUTTONS[key]).click());
  if (key in FIELDS) return isVisible("remarks") && (() => byId(FIELDS[key]).focus());
  if (/^[1-9]$/.test(key)) return isVisible("remarks") && (() => toggleReason(key - 1));
  return otherKeys[key];
}

addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter" && event.repeat) return event.preventDefault(); // it would click again
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (isTyping(event.target)) {
    // In a note, Enter begins a new line. If it left the note, the next words would answer rows.
    if (event.key !== "Escape" && (event.key !== "Enter" || event.target.matches("textarea"))) return;
    event.preventDefault();
    return byId("main").focus();
  }
  // A layout without Latin letters has its keys by their place.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const action = actionFor(key.toLowerCase());
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
