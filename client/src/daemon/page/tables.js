// What the page shows for a model that reads tables or texts: its options, and a line for each row or text.

import { byId, element, formatCount, setText, showFacts } from "./text.js";

// A browser slows down long before it has drawn the 100,000 rows that an upload can have.
const ROWS_AT_ONCE = 500;

// What names a table's parts survives a reload, like the answers.
for (const name of ["id", "column", "sheet"]) {
  byId(name).value = sessionStorage.getItem(name) ?? "";
  byId(name).addEventListener("input", () => sessionStorage.setItem(name, byId(name).value));
}

// A model that reads scans alone has neither a table nor a text.
export function showInputs({ model, id_column, truncate, generate }) {
  const { table, text } = model ?? {};
  const kind = text ? "texts" : table ? (table.names_scans ? "both" : "tables") : "scans";
  for (const part of document.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(kind);
  }
  byId("id").placeholder = id_column ?? "none";
  byId("column").placeholder = text ? "text" : "image";
  byId("truncate").defaultChecked = truncate;
  byId("generate").placeholder = generate;
  byId("generating").hidden = !text?.generates;
  if (!table) return;
  showFacts(byId("columns"), table.columns.map(({ name, takes }) => [name, takes]));
  const unlisted = table.column_count - table.columns.length;
  setText(byId("unlisted"), unlisted > 0 ? `and ${formatCount(unlisted)} more; see onn-client models` : "");
}

// The card of one upload, which grows as its lines come.
export class TableCard {
  card = byId("table").content.firstElementChild.cloneNode(true);
  #lines = [];
  #answered = 0;
  #room = ROWS_AT_ONCE;
  #isDone = false;
  #names;

  constructor(names) {
    this.#names = names;
    this.card.querySelector(".name").textContent = this.#names.join(", ");
    this.card.querySelector(".more").addEventListener("click", () => {
      this.#room += ROWS_AT_ONCE;
      this.#draw();
    });
    this.card.querySelector(".only input").addEventListener("change", () => {
      this.card.querySelector("tbody").replaceChildren();
      this.#room = ROWS_AT_ONCE;
      this.#draw();
    });
  }

  add(lines, isDone) {
    for (const line of lines) {
      if (line.row === undefined && line.file === undefined) {
        const file = line.table && this.#names.length > 1 ? `${line.table}: ` : "";
        this.card.querySelector(".errors").append(element("p", file + line.error, "error"));
      } else {
        this.#lines.push(line);
        if (!line.error) this.#answered += 1;
      }
    }
    this.#isDone = isDone;
    if (isDone) this.card.classList.replace("waiting", this.#answered > 0 ? "answered" : "refused");
    this.#draw();
  }

  #draw() {
    const all = this.#lines;
    const listed = this.card.querySelector(".only input").checked ? all.filter((line) => line.error) : all;
    const body = this.card.querySelector("tbody");
    body.append(...listed.slice(body.childElementCount, this.#room).map((line) => this.#row(line)));
    const tally = `${formatCount(this.#answered)} of ${formatCount(all.length)} answered`;
    const summary = all.length > 0 ? tally + (this.#isDone ? "" : " so far") : this.#isDone ? "" : "Waiting";
    setText(this.card.querySelector(".summary"), summary);
    setText(this.card.querySelector(".by"), all.length > 0 ? `Model: ${all[0].model}` : "");
    this.card.querySelector("table").hidden = all.length === 0;
    this.card.querySelector(".only").hidden = this.#answered === all.length;
    this.card.querySelector(".more").hidden = listed.length <= this.#room;
  }

  #row(line) {
    const table = line.table === this.#lines[0].table ? undefined : line.table;
    const place = [line.file, table, line.row, line.image, line.frame && `frame ${line.frame}`];
    const row = element("tr");
    row.append(
      element("td", place.filter(Boolean).join(", ")),
      element("td", line.line),
      element("td", line.id, "id"),
      line.error ? element("td", line.error, "error") : element("td", inWords(line), "answer"),
    );
    if (line.seen) row.firstChild.prepend(Object.assign(element("img"), { src: line.seen, alt: "What the model saw" }));
    return row;
  }
}

function inWords({ verdict, confidence, likeliest, tokens, truncated }) {
  const probability = confidence ?? likeliest.find(([label]) => label === verdict)?.[1];
  // Of several tokens, only the first has one.
  const percent = probability === undefined || tokens?.length > 1 ? "" : ` (${(100 * probability).toFixed(1)}%)`;
  return verdict + percent + (truncated ? " (truncated)" : "");
}
