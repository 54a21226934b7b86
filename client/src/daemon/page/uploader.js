// Uploads scans at a pace that no answer sets. A server that cheats can make an answer depend on a pixel,
// and can time the next query. So this runs in a worker, which drawing does not hold up, and each upload
// follows the headers of an earlier one, which the daemon sends before it decodes.

// A browser has six connections: for these uploads, for as many answers being read, and for the status.
const UPLOADS = 2;

const waiting = [];
let uploads = 0;

async function upload({ id, file, headers }) {
  const body = new FormData();
  body.append("image", file);
  const response = await fetch("classify?details", { method: "POST", body, headers }).catch(() => null);
  uploads -= 1;
  startUploads();
  // A file has a line for each of its frames.
  const lines = (text) => text.trim().split("\n").map((line) => JSON.parse(line));
  postMessage({ id, answers: await response?.text().then(lines).catch(() => null) });
}

function startUploads() {
  while (uploads < UPLOADS && waiting.length > 0) {
    uploads += 1;
    upload(waiting.shift());
  }
}

addEventListener("message", ({ data }) => {
  if (data === "clear") waiting.length = 0;
  else data.forEach((scan) => waiting.push(scan));
  startUploads();
});
