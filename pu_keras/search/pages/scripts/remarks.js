// The reason and the note that go with the next answer.
import { byId, element, text } from "./dom.js";

let offeredReasons = [];

function markChosen() {
  for (const chip of byId("reasons").children) chip.ariaPressed = chip.value === byId("reason").value;
}

// Chooses the reason at this place of the list, or none if it is chosen already.
export function toggleReason(place) {
  const reason = offeredReasons[place];
  if (reason === undefined) return;
  byId("reason").value = byId("reason").value === reason ? "" : reason;
  markChosen();
}

// Starts anew for a row: with the team's `reasons`, and with those of an `earlier` answer to it.
export function showRemarks(reasons, earlier) {
  offeredReasons = reasons;
  const chips = reasons.map((reason, place) => {
    const key = place < 9 && element("kbd", {}, `${place + 1}`);
    const onclick = (event) => {
      toggleReason(place);
      if (event.detail) byId("main").focus();
    };
    return element("button", { value: reason, onclick }, text("span", "", reason), key);
  });
  byId("reasons").replaceChildren(...chips);
  byId("reason").value = earlier?.reason ?? "";
  byId("note").value = earlier?.note ?? "";
  markChosen();
}

// What goes with a `verdict`. The reason for an `earlier` answer doesn't pass to another one.
export function remarksFor(verdict, earlier) {
  const reason = byId("reason").value.trim();
  const isOutdated = earlier && earlier.verdict !== verdict && earlier.reason === reason;
  return { reason: isOutdated ? "" : reason, note: byId("note").value.trim() };
}

byId("reason").addEventListener("input", markChosen);
