// What the server has written into the page, and the reviewers' words for answers.
import { byId, element, text } from "./dom.js";

export const setup = JSON.parse(byId("setup").textContent);
export const words = setup.words;

const names = {
  ...words,
  skipped: "Skipped",
  withdrawn: "Withdrawn",
  excluded: "Excluded",
  conflicting: "Conflict",
  open: "Open",
};

// The word for a verdict, or for the state of a row.
export const wordFor = (key) => names[key];
export const tag = (key) => element("span", { className: `tag ${key}` }, wordFor(key));

export const remarksOf = (answer) => [answer.reason, answer.note].filter(Boolean).join(" · ");

// Who said what.
export const whoSaid = (answer) => [element("bdi", {}, answer.reviewer || "(no name)"), answer.final ? " decided " : " ", tag(answer.verdict)];
export const vote = (answer) => element("span", { className: "vote" }, whoSaid(answer), " ", text("span", "soft", remarksOf(answer)));

// Says above a row which answers it has already. An `own` one is the reviewer's.
export function showStanding(own, all = own ? [{ ...own, reviewer: "Your answer so far:" }] : []) {
  byId("own").hidden = !all.length;
  byId("own").replaceChildren(...all.map(vote));
}
