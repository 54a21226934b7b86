// Uploads files at a pace that no answer sets. A server that cheats can make an answer depend on a pixel,
// and can time the next query. So this runs in a worker, which drawing does not hold up, and each upload
// follows the headers of an earlier one, which the daemon sends before it decodes.

// A browser has six connections: for these uploads, for as many answers being read, and for the status.
const UPLOADS = 2;

const waiting = [];
let uploads = 0;
// Hanging up tells the daemon to pay for no more of a table.
let hangUp = new AbortController();

async function upload({ id, files, fields, headers, option }) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  for (const file of files) body.append("input", file);
  const request = { method: "POST", body, headers, signal: hangUp.signal };
  const response = await fetch(`classify?details${option && "&"}${option}`, request).catch(() => null);
  uploads -= 1;
  startUploads();
  const isWhole = await relay(id, response).then(() => true, () => false);
  postMessage({ id, answers: [], isDone: true, isWhole });
}

// There is a line for each frame or row, and those of a table come over time.
async function relay(id, response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let isDone = false; !isDone; ) {
    const { value, done } = await reader.read();
    const lines = (unfinished + (value ?? "\n")).split("\n");
    unfinished = lines.pop();
    postMessage({ id, answers: lines.filter(Boolean).map((line) => JSON.parse(line)), isDone: false });
    isDone = done;
  }
}

function startUploads() {
  while (uploads < UPLOADS && waiting.length > 0) {
    uploads += 1;
    upload(waiting.shift());
  }
}

addEventListener("message", ({ data }) => {
  if (data === "clear") {
    waiting.length = 0;
    hangUp.abort();
    hangUp = new AbortController();
  } else {
    data.forEach((one) => waiting.push(one));
  }
  startUploads();
});
