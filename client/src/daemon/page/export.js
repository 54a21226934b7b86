// Saving the answers as CSV. The daemon writes each row, so it is as safe in a spreadsheet as one of --csv.

import { uploads } from "./kept.js";
import { byId, element } from "./text.js";

// Without it, Excel does not read a file as UTF-8.
const BYTE_ORDER_MARK = "\ufeff";

// Each model has columns of its own, and so a file and a button.
const models = new Set();

export function offerExport(lines) {
  for (const { csv, model } of lines) {
    if (!csv || models.has(model)) continue;
    models.add(model);
    const button = byId("exports").appendChild(element("button", `Export ${model} as CSV`));
    button.addEventListener("click", () => save(model));
  }
}

export function withdrawExports() {
  models.clear();
  byId("exports").replaceChildren();
}

function save(model) {
  const lines = uploads.flatMap((upload) => upload.lines).filter((line) => line.csv && line.model === model);
  // The columns change if the owner replaces the model.
  const rows = lines.flatMap(({ csv: [header, row] }, index) =>
    header === lines[index - 1]?.csv[0] ? [row] : [header, row],
  );
  const file = new Blob([BYTE_ORDER_MARK, rows.join("\n"), "\n"], { type: "text/csv" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: `${model}-answers.csv` });
  link.click();
  URL.revokeObjectURL(link.href);
}
