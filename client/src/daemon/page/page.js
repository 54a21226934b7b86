import { offerExport, withdrawExports } from "./export.js";
import { forgetAll, keep, uploads } from "./kept.js";
import { chosenModel, listModels, modelOption, onChoice } from "./models.js";
import { TableCard, showInputs } from "./tables.js";
import { byId, element, formatCount, setText, showFacts } from "./text.js";

const STATUS_INTERVAL_MS = 1000;
// The characters of a typed text that name its card.
const NAME_LENGTH = 200;
const DAEMON_GONE = "onn-client daemon is not answering; is it still running?";
const RELOADED = "the page was reloaded before all of this was answered";
const REVEALS = { label: "the answer alone", confidence: "the answer and confidence", scores: "all scores" };

const uploader = new Worker("uploader.js");
// For each upload, what takes its lines.
const unanswered = new Map();
let nextId = (uploads.at(-1)?.id ?? -1) + 1;
let maxRequestBytes = Infinity;
let readsTables = false;
// Until it settles, the page does not know what the chosen model reads.
let changeOfModel = null;

// A link can carry the daemon's token after #, which is never sent. Storage, unlike a cookie, is for this port alone.
function credentials() {
  if (location.hash.startsWith("#token=")) {
    localStorage.setItem("token", decodeURIComponent(location.hash.slice("#token=".length)));
    history.replaceState(null, "", location.pathname);
  }
  const token = localStorage.getItem("token");
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function showBanner(id, text) {
  setText(byId(id), text ?? "");
  byId(id).hidden = !text;
}

function formatBytes(bytes) {
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function formatSeconds(seconds) {
  return seconds < 1 ? `${(seconds * 1e3).toFixed(0)} ms` : `${seconds.toFixed(2)} s`;
}

function showStatus(status) {
  const { model } = status;
  maxRequestBytes = status.max_request_bytes;
  readsTables = Boolean(model?.table ?? model?.text);
  showInputs(status);
  showFacts(byId("facts"), [
    ["Name", status.server_name],
    ["Address", status.server],
    ["Connection", status.server_name ? "mutual TLS" : "on this machine"],
    ["You are", status.client_name],
    ["Model", model?.name],
    ["Claims fingerprint", model && status.fingerprint && `${status.fingerprint.slice(0, 12)}…`],
    ["Reads", model?.input],
    ["Answers with", model?.task],
    ["Tells you", model && (REVEALS[model.reveal] ?? model.reveal)],
    ["Noise on its scores", model?.noise],
    ["Protocol", model?.protocol],
    ["Queries prepared", model ? status.circuits_ahead : null],
    ["Queries left", status.queries_left === null ? null : formatCount(status.queries_left)],
  ]);
  showBanner("notice", model?.notice);
  showControls(status.controls);
  showSpool(status.dicom);
}

function showSpool(dicom) {
  byId("pacs").hidden = !dicom;
  showFacts(byId("spool"), [
    ["Scans waiting", dicom?.waiting],
    ["Reports to send", dicom?.undelivered],
    ["Scans set aside", dicom?.failed],
  ]);
}

function showControls(controls) {
  byId("controls").hidden = !controls;
  showBanner("failed", controls?.failed ? controls.verdict : controls?.problem);
  if (!controls) return;
  showFacts(byId("checked"), [
    ["Matched", controls.matched],
    ["Did not match", controls.mismatched],
    ["Without a proof", controls.unproved],
    ["Awaiting a proof", controls.waiting],
    ["Left", controls.left],
  ]);
  setText(byId("verdict"), controls.failed ? "" : controls.verdict);
}

async function updateStatus() {
  const option = modelOption();
  let status = { connected: false, problem: DAEMON_GONE };
  try {
    status = await (await fetch(`status?${option}`, { headers: credentials() })).json();
    // Another model may have been chosen meanwhile.
    if (option !== modelOption()) return;
    if (!status.error) showStatus(status);
    if (status.connected || status.error) await listModels(credentials());
  } catch {
    // The banner says so.
  }
  showBanner("problem", status.error ?? status.problem ?? status.dicom?.problem);
  setText(byId("state"), status.connected ? "Connected" : "Not connected");
  byId("state").classList.toggle("good", Boolean(status.connected));
}

async function followStatus() {
  await updateStatus();
  setTimeout(followStatus, STATUS_INTERVAL_MS);
}

function changeModel() {
  const change = updateStatus().then(() => {
    if (changeOfModel === change) changeOfModel = null;
  });
  changeOfModel = change;
}

function bar([label, probability]) {
  const track = element("div", "", "track");
  track.appendChild(element("div")).style.width = `${100 * probability}%`;
  return [element("span", label), track, element("output", `${(100 * probability).toFixed(1)}%`)];
}

function showAnswer(card, answer) {
  card.classList.replace("waiting", answer.error ? "failed" : "answered");
  card.querySelector(".verdict").textContent = answer.error ?? answer.verdict;
  showTally();
  if (answer.error) return;
  if (answer.seen) Object.assign(card.querySelector("img"), { src: answer.seen, hidden: false });
  const bars = answer.confidence === undefined ? answer.likeliest : [["confidence", answer.confidence]];
  card.querySelector(".bars").replaceChildren(...bars.flatMap(bar));
  showFacts(card.querySelector(".cost"), [
    ["Model", answer.model],
    ["Accession", answer.accession_number],
    ["Inferred", answer.inferred],
    ["Time", formatSeconds(answer.seconds)],
    ["Sent", formatBytes(answer.bytes_sent)],
    ["Received", formatBytes(answer.bytes_received)],
    ["Fetched ahead", answer.bytes_ahead && formatBytes(answer.bytes_ahead)],
    ["Round trips", Number(answer.round_trips.toFixed(2))],
  ]);
}

function showTally() {
  const results = byId("results");
  const answered = results.getElementsByClassName("answered").length;
  byId("tally").textContent = `${answered} of ${results.childElementCount}`;
  byId("heading").hidden = results.childElementCount === 0;
}

// Each of these gives a card, and what takes the lines for it.

function scanCard([name]) {
  const card = byId("result").content.firstElementChild.cloneNode(true);
  card.querySelector(".name").textContent = name;
  const frames = [];
  const take = (answers, isDone) => {
    answers.forEach((answer) => frames.push(answer));
    if (!isDone) return;
    const cards = frames.map(() => card.cloneNode(true));
    card.replaceWith(...cards);
    frames.forEach((answer, index) => {
      if (answer.frame) cards[index].querySelector(".name").textContent += `, frame ${answer.frame}`;
      showAnswer(cards[index], answer);
    });
  };
  return { card, take };
}

function tableCard(names) {
  const table = new TableCard(names);
  return { card: table.card, take: (lines, isDone) => table.add(lines, isDone) };
}

function chosenOptions() {
  const names = byId("generating").hidden ? ["id", "column", "sheet"] : ["id", "column", "sheet", "generate"];
  const typed = names.map((name) => [name, byId(name).value.trim()]).filter(([, value]) => value);
  return [...typed, ["truncate", String(byId("truncate").checked)]];
}

// Gives the card of an upload, what draws the lines that it has, and what takes new ones.
function follow(upload) {
  const { card, take } = (upload.isTable ? tableCard : scanCard)(upload.names);
  const draw = (lines, isDone) => {
    take(lines, isDone);
    offerExport(lines);
  };
  const takeAndKeep = (lines, isDone) => {
    lines.forEach((line) => upload.lines.push(line));
    upload.isDone = isDone;
    draw(lines, isDone);
    if (isDone && !keep(upload)) byId("unkept").hidden = false;
  };
  return { card, draw, takeAndKeep };
}

function showKept() {
  for (const number of new Set(uploads.map(({ batch }) => batch))) {
    const batch = uploads.filter((upload) => upload.batch === number);
    const followed = batch.map(follow);
    byId("results").prepend(...followed.map(({ card }) => card));
    batch.forEach((upload, index) => {
      if (!upload.isDone) upload.lines.push({ error: RELOADED });
      upload.isDone = true;
      followed[index].draw(upload.lines, true);
    });
  }
  showTally();
}

// Each request has the `names` for its card, its `files`, and any further `fields`.
function send(requests, isTable) {
  const batch = nextId;
  const started = requests.map(({ names }) => ({ id: nextId++, batch, names, isTable, lines: [], isDone: false }));
  const followed = started.map(follow);
  uploads.push(...started);
  byId("results").prepend(...followed.map(({ card }) => card));
  const messages = [];
  requests.forEach(({ files, fields = [] }, index) => {
    const { id } = started[index];
    const { takeAndKeep } = followed[index];
    if (files.reduce((bytes, file) => bytes + file.size, 0) > maxRequestBytes) {
      takeAndKeep([{ error: `this is over the limit of ${maxRequestBytes / 2 ** 20} MiB; use onn-client --input` }], true);
    } else {
      unanswered.set(id, takeAndKeep);
      messages.push({ id, files, fields: [...chosenOptions(), ...fields], headers: credentials(), option: modelOption() });
    }
  });
  uploader.postMessage(messages);
  showTally();
}

async function addText(text) {
  while (changeOfModel) await changeOfModel;
  const name = text.length > NAME_LENGTH ? `${text.slice(0, NAME_LENGTH)}…` : text;
  send([{ names: [name], files: [], fields: [["text", text]] }], true);
}

async function add(chosen) {
  if (chosen.length === 0) return;
  while (changeOfModel) await changeOfModel;
  // A table goes in one upload with the scans that it names.
  const groups = readsTables ? [chosen] : chosen.map((file) => [file]);
  send(groups.map((files) => ({ names: files.map((file) => file.name), files })), readsTables);
}

uploader.addEventListener("message", ({ data: { id, answers, isDone, isWhole } }) => {
  const broken = [{ error: `the upload failed: it is a folder, or ${DAEMON_GONE}` }];
  unanswered.get(id)?.(isDone && !isWhole ? broken : answers, isDone);
  if (!isDone) return;
  unanswered.delete(id);
  showTally();
});
byId("files").addEventListener("change", ({ target }) => {
  add([...target.files]);
  target.value = "";
});
byId("typing").addEventListener("submit", (event) => {
  event.preventDefault();
  addText(byId("text").value);
});
byId("clear").addEventListener("click", () => {
  uploader.postMessage("clear");
  unanswered.clear();
  forgetAll();
  withdrawExports();
  byId("unkept").hidden = true;
  byId("results").replaceChildren();
  showTally();
});
onChoice(changeModel);
// A table's lines are not stored one by one as they come.
addEventListener("pagehide", () => uploads.filter(({ isDone }) => !isDone).forEach(keep));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") add([...event.dataTransfer.files]);
  });
}
showKept();
if (chosenModel() !== null) changeModel();
followStatus();
