// The list of all rows with its search and filters, and the list of conflicts.
import { marked } from "../card.js";
import { byId, counted, element, number, text } from "../dom.js";
import { tag, vote, words } from "../setup.js";
import { ask } from "./api.js";
import { reviewer } from "./person.js";
import { showTeam } from "./progress.js";
import { showParts } from "./turns.js";

const TYPING_PAUSE = 200;
let query = {};
let shown = { version: -1, content: "" };
let typing = 0;

// The line of this row in the list that was shown last.
export const linkTo = (key) => byId("lines").querySelector(`[href="#row/${key}"]`);

function line(row) {
  const sought = query.words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const label = row.label !== 0 && element("span", { className: "vote soft" }, `Given as ${row.label > 0 ? "positive" : "negative"}`);
  const about = element("span", { className: "text" }, text("b", "", marked(row.title, sought)), text("span", "soft", marked(row.detail, sought)), label, row.votes.map(vote));
  const picture = row.picture && element("img", { src: row.picture, alt: "" });
  return element("li", {}, element("a", { className: "line", href: `#row/${row.row}` }, picture, about, tag(row.state)));
}

function summary(total) {
  if (query.view !== "conflicts") return total ? counted(total, words.row) : `No ${words.row} fits.`;
  if (!total) return "There is no conflict. Those that were settled are under the filter “Decided”.";
  return `Reviewers disagree on ${counted(total, words.row)}. Open one to make the final decision.`;
}

async function load() {
  const reply = await ask("rows", { reviewer, ...query }, { patient: true });
  const content = JSON.stringify([query, reply.lines]);
  showTeam(reply);
  showParts("list");
  if (content !== shown.content) byId("lines").replaceChildren(...reply.lines.map(line));
  shown = { version: reply.counts.version, content };
  query.page = reply.page;
  byId("finding").hidden = query.view === "conflicts";
  byId("total").textContent = summary(reply.total);
  byId("pager").hidden = reply.pages === 1;
  byId("page").textContent = `Page ${number(reply.page)} of ${number(reply.pages)}`;
  byId("earlier").disabled = reply.page === 1;
  byId("later").disabled = reply.page === reply.pages;
  for (const chip of byId("filters").children) chip.ariaPressed = chip.value === query.only;
}

function go(changes) {
  const { view, ...rest } = { ...query, words: byId("words").value, page: 1, ...changes };
  location.replace(`#${view}?${new URLSearchParams(view === "conflicts" ? { page: rest.page } : rest)}`);
}

export function listView(view) {
  return {
    async open({ given, isReturning }) {
      const only = view === "conflicts" ? "conflicting" : (given.get("only") ?? "all");
      query = { view, only, words: given.get("words") ?? "", page: Number(given.get("page")) || 1 };
      if (document.activeElement !== byId("words")) byId("words").value = query.words;
      byId("to-list").hash = view === "conflicts" ? "#conflicts" : location.hash;
      await load();
      byId("filters").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
      if (isReturning) linkTo(byId("row").dataset.row)?.focus();
    },
    // Colleagues' answers show up, unless the reviewer is moving through the list.
    isStale: (version) => version > shown.version && !byId("lines").contains(document.activeElement),
    refresh: load,
  };
}

byId("words").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => byId("list").hidden || go({}), TYPING_PAUSE);
});
for (const chip of byId("filters").children) chip.onclick = () => go({ only: chip.value });
byId("earlier").onclick = () => go({ page: query.page - 1 });
byId("later").onclick = () => go({ page: query.page + 1 });

addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || byId("list").hidden || document.querySelector("dialog[open]")) return;
  const links = [...byId("lines").querySelectorAll("a")];
  event.preventDefault();
  links[links.indexOf(document.activeElement) + step]?.focus();
});
