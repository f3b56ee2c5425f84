// Builds the page's elements. A string always becomes text, and never HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

// An element for users' text, which may run from right to left.
export const text = (tag, className, ...children) => element(tag, { className, dir: "auto" }, ...children);

export const number = (value) => value.toLocaleString("en");
export const counted = (count, one) => `${number(count)} ${one}${count === 1 ? "" : "s"}`;

// Of the elements with these ids, only the `shown` ones stay visible.
export function showOnly(ids, shown) {
  for (const id of ids) byId(id).hidden = !shown.includes(id);
}

export function saveFile(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
