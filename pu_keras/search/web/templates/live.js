// The live page shows the next row only once the server has the answer on disk.
const token = {{ token | tojson }};
const answered = [];  // the rows that Undo goes back to
let busy = false;
let statusIsDue = false;
let statusIsComing = false;

// A cookie, since the port changes from one run to the next.
const kept = document.cookie.match(/(?:^|; )reviewer=([^;]+)/);
let reviewer = kept ? decodeURIComponent(kept[1]) : `Reviewer ${1000 + Math.floor(9000 * Math.random())}`;

function rename() {
  reviewer = byId("name").value = byId("name").value.trim() || reviewer;
  document.cookie = `reviewer=${encodeURIComponent(reviewer)}; max-age=31536000; samesite=strict`;
}

async function ask(path, content) {
  const headers = { "Content-Type": "application/json", "X-Token": token };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify({ reviewer, ...content }) })
    .catch(() => { throw new Error("The server doesn't answer. Start the command review again."); });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? response.statusText);
  return response.json();
}

// Keys that are pressed meanwhile are dropped, so that nobody answers a row unseen.
async function alone(action, failure = "") {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await action();
    byId("unsaved").hidden = true;
  } catch (error) {
    Object.assign(byId("unsaved"), { textContent: failure + error.message, hidden: false });
  }
  document.body.ariaBusy = busy = false;
  byId("undo").disabled = !answered.length;
}

async function showStatus() {
  statusIsDue = true;
  if (statusIsComing) return;
  statusIsComing = true;
  while (statusIsDue) {
    statusIsDue = false;
    const status = await ask("/status").catch(() => null);
    if (!status) break;
    const number = (value) => value.toLocaleString("en");
    const stop = status.may_stop ? "you may stop" : `about ${number(status.more_to_review)} more to read`;
    byId("status").textContent = `${number(status.found)} found · ${number(status.reviewed)} read · ${number(status.hidden.low)} to ${number(status.hidden.high)} hidden · ${stop}`;
    Object.assign(byId("progress"), { max: status.reviewed + status.more_to_review || 1, value: status.reviewed });
    byId("sentences").replaceChildren();
    for (const sentence of status.sentences) add(byId("sentences"), "p", sentence);
    const points = [0, ...status.curve].map((found, i) => `${300 * i / (status.curve.length || 1)},${60 - 60 * found / (status.curve.at(-1) || 1)}`);
    byId("curve").setAttribute("points", points.join(" "));
  }
  statusIsComing = false;
}

const next = async () => show((await ask("/next"))[0]);
const again = async ({ row, id }) => show(await ask("/row", { row, id }));

function answer(verdict) {
  const row = current;
  if (!row) return;
  alone(async () => {
    show((await ask("/answer", { row: row.row, id: row.id, verdict }))[0]);
    answered.push(row);
    showStatus();
  }, "That answer was not saved. ");
}

listen({
  yes: () => answer("yes"),
  no: () => answer("no"),
  skip: () => answer("skipped"),
  pending: () => answer("pending"),
  undo: () => answered.length && alone(() => again(answered.pop())),
  list: () => alone(listing ? next : async () => showAnswers(await ask("/answers"), (row) => alone(() => again(row)))),
});
byId("name").value = reviewer;
byId("name").addEventListener("change", () => {
  rename();
  byId("main").focus();
  alone(next);
});
rename();
alone(next);
showStatus();
