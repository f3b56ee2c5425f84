// Messages above the page. Each topic has at most one.
import { byId, element } from "../dom.js";

export const clearNotice = (topic) => byId(`notice-${topic}`)?.remove();

export function notice(topic, message, { bad = false, link } = {}) {
  const id = `notice-${topic}`;
  const made = element("p", { id, className: bad ? "callout bad" : "callout" }, message, link);
  if (byId(id)?.textContent === made.textContent) return;
  clearNotice(topic);
  byId("notices").append(made);
}
