// Shows one row: a paper, a table's row, a document or a picture.
import { byId, element, text } from "./dom.js";
import { setup } from "./setup.js";

// The text in pieces, with the words marked that start with one of the `stems`.
export function marked(whole, stems = setup.stems) {
  const fits = (word) => stems.some((stem) => (stem.length > 3 ? word.startsWith(stem) : [stem, `${stem}s`].includes(word)));
  const pieces = [""];
  for (const piece of whole.split(/([\p{L}\p{N}]+)/u)) {
    if (fits(piece.toLowerCase())) pieces.push(element("mark", {}, piece), "");
    else pieces[pieces.length - 1] += piece;
  }
  return pieces;
}

function citation(paper) {
  const volume = paper.volume + (paper.issue && `(${paper.issue})`);
  const place = [paper.year, paper.journal, [volume, paper.pages].filter(Boolean).join(": ")].filter(Boolean);
  const doi = paper.link ? element("a", { href: paper.link, target: "_blank", rel: "noreferrer" }, paper.doi) : paper.doi;
  return [
    paper.authors && text("p", "byline", paper.authors),
    place.length && text("p", "byline soft", place.join(" · ")),
    paper.doi && element("p", { className: "byline soft" }, "DOI ", doi),
    paper.abstract ? text("p", "document abstract", marked(paper.abstract)) : text("p", "abstract soft", "It has no abstract."),
  ];
}

function cells(pairs) {
  const cell = ([name, value]) => element("div", {}, text("dt", "", name), text("dd", "", marked(value || "–")));
  return element("dl", { className: "cells" }, pairs.map(cell));
}

export function showCard(row) {
  const documents = row.documents.flatMap(([name, whole]) => [text("h2", "", name), text("p", "document", marked(whole || "(empty)"))]);
  const parts = [
    text("h1", "", row.paper ? marked(row.title) : row.title),
    ...(row.paper ? citation(row.paper) : []),
    row.picture && element("img", { className: "picture", src: row.picture, alt: "The picture to judge" }),
    row.cells.length && cells(row.cells),
    ...documents,
    row.paper && text("p", "soft", row.id ? `${row.id} · row ${row.row}` : `Row ${row.row}`),
  ];
  byId("row").replaceChildren(...parts.filter(Boolean));
  byId("row").dataset.row = row.row;
  byId("main").scrollTop = 0;
}

const criteria = byId("criteria");
if (criteria) {
  const paragraph = criteria.querySelector("p");
  paragraph.replaceChildren(...marked(paragraph.textContent));
  criteria.open = matchMedia("(min-width: 56rem)").matches;
}
