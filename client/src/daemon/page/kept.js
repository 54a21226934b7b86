// The answers on the page, kept through a reload. They are diagnoses, so they go in the tab's own storage,
// which no other tab can read and which ends with the tab.

// It has the version of what is stored.
const PREFIX = "upload-v1 ";
// All that the page draws or exports of a line. A browser has room for about five million characters.
const FIELDS = [
  ["error", "verdict", "confidence", "likeliest", "tokens", "truncated", "seen", "csv", "model"],
  ["file", "table", "image", "row", "line", "id", "frame", "accession_number", "inferred"],
  ["seconds", "bytes_sent", "bytes_received", "bytes_ahead", "round_trips"],
].flat();

// Oldest first. Each has its `id`, the `batch` of those that were chosen with it, the `names` of its files,
// `isTable`, its `lines` so far, and `isDone`.
export const uploads = restore();

let keepsPictures = true;

// Says whether there was room for it. Pictures give way to answers.
export function keep(upload) {
  if (store(upload)) return true;
  if (!keepsPictures) return false;
  keepsPictures = false;
  uploads.filter((other) => other !== upload && other.isDone).forEach(store);
  return store(upload);
}

export function forgetAll() {
  for (const { id } of uploads.splice(0)) sessionStorage.removeItem(PREFIX + id);
  keepsPictures = true;
}

function store(upload) {
  const fields = FIELDS.filter((name) => keepsPictures || name !== "seen");
  const lines = upload.lines.map((line) => Object.fromEntries(fields.map((name) => [name, line[name]])));
  // Each line has the header of its CSV, which is kept only where it changes.
  let header;
  for (const line of lines.filter(({ csv }) => csv)) {
    const [own, row] = line.csv;
    if (own === header) line.csv = [null, row];
    header = own;
  }
  try {
    sessionStorage.setItem(PREFIX + upload.id, JSON.stringify({ ...upload, lines }));
    return true;
  } catch {
    return false;
  }
}

function restore() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  const restored = keys.map((key) => JSON.parse(sessionStorage.getItem(key)));
  let header;
  for (const { csv } of restored.flatMap(({ lines }) => lines)) {
    if (csv) header = csv[0] ??= header;
  }
  return restored.sort((a, b) => a.id - b.id);
}
