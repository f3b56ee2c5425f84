// All that has happened to one row.
import { byId, element, text } from "../dom.js";
import { remarksOf, tag, whoSaid } from "../setup.js";

const HOW = { suspect: "by its rank", drawn: "in a random sample", audit: "in an audit", second: "as a second opinion", picked: "picked" };

const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const soft = (...parts) => text("span", "soft", parts.filter(Boolean).join(" · "));

export function showHistory(row) {
  const inputs = row.inputs.map((input) => {
    const what = input.is_copy ? "A duplicate came in " : "It came in ";
    return element("li", {}, element("span", {}, what, element("bdi", {}, input.source)), soft(when(input.time)));
  });
  const label = row.label !== 0 && element("li", {}, `The data has it as ${row.label > 0 ? "positive" : "negative"}.`);
  const answers = row.history.map((answer) => {
    const isWithdrawal = answer.verdict === "withdrawn";
    const className = answer.stands || isWithdrawal ? "" : "replaced";
    const about = soft(when(answer.time), !answer.final && !isWithdrawal && HOW[answer.how], className && "no longer stands");
    return element("li", { className }, element("b", {}, whoSaid(answer)), text("span", "written", remarksOf(answer)), about);
  });
  byId("history").replaceChildren(element("h2", {}, "History", tag(row.state)), element("ol", {}, inputs, label, answers));
}
