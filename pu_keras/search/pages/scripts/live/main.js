// The live page: it shows the view that the address names, and hands the buttons to it.
import { onButtons, onKeys } from "../controls.js";
import { byId } from "../dom.js";
import { judge } from "./judge.js";
import { listView } from "./list.js";
import { clearNotice } from "./notices.js";
import { opened } from "./opened.js";
import { reviewer, whenNamed } from "./person.js";
import { follow, progress } from "./progress.js";
import { ifIdle, inTurn, isBusy, showParts } from "./turns.js";

const VIEWS = new Map(Object.entries({ judge, row: opened, rows: listView("rows"), conflicts: listView("conflicts"), progress }));
let view = null;

// An address such as #row/12 or #rows?only=found names a view, a row and a query.
function route() {
  if (!reviewer) return;
  inTurn(async () => {
    const [path, query] = location.hash.slice(1).split("?");
    const [name, key] = path.split("/");
    const isReturning = view === opened;
    view = VIEWS.get(name) ?? judge;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = VIEWS.get(link.hash.slice(1)) === view ? "page" : null;
    for (const topic of ["failure", "early", "answer"]) clearNotice(topic);
    if (name !== "conflicts") clearNotice("decision");
    byId("main").scrollTop = 0;
    if (!byId("finding").contains(document.activeElement) || name !== "rows") byId("main").focus();
    await view.open({ key, given: new URLSearchParams(query), isReturning });
  });
}

function refreshIfStale(version) {
  if (isBusy() || !view?.isStale?.(version)) return;
  inTurn(async () => {
    await view.refresh();
    clearNotice("failure");
  });
}

const answer = (verdict) => () => ifIdle(() => view.answer(verdict));
const goTo = (hash) => () => location.assign(hash);
const clickInOpenedRow = (id) => () => view === opened && !byId(id).hidden && byId(id).click();

onButtons({
  yes: answer("yes"),
  no: answer("no"),
  pending: answer("pending"),
  skip: answer("skipped"),
  undo: () => ifIdle(() => view.undo()),
  help: () => byId("keys").showModal(),
  "close-keys": () => byId("keys").close(),
});
onKeys({
  j: goTo("#judge"),
  l: goTo("#rows"),
  c: goTo("#conflicts"),
  g: goTo("#progress"),
  f: clickInOpenedRow("final"),
  escape: clickInOpenedRow("to-list"),
  ",": clickInOpenedRow("above"),
  ".": clickInOpenedRow("below"),
  "?": () => byId("help").click(),
  "/"() {
    const isElsewhere = view !== VIEWS.get("rows");
    // The field takes the next key at once, while the list is still on its way.
    showParts("list");
    byId("finding").hidden = false;
    byId("words").focus();
    if (!isElsewhere) return;
    byId("words").value = "";
    history.pushState(null, "", "#rows");
    route();
  },
});
addEventListener("hashchange", route);
whenNamed(route);
follow(refreshIfStale);
