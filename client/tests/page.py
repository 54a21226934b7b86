"""Tests the daemon's page in Chromium, and saves screenshots.

Usage: python client/tests/page.py FOLDER_OF_PROGRAMS FOLDER_FOR_SCREENSHOTS
Needs the packages in client/tests/requirements.txt, and chromium on the PATH.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import FilePayload, Page, expect, sync_playwright
from programs import LANGUAGE_MODEL, SAMPLES, listening

PAGE = Path(__file__).resolve().parents[1] / "src/daemon/page"
MARKUP = "<img src=x onerror=alert(1)>"
TABLES = "breast-cancer"


def classifies(page: Page, url: str, shots: Path) -> None:
    complaints: list[str] = []
    requests: list[str] = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#facts")).to_contain_text("Queries prepared2")
    page.screenshot(path=shots / "empty.png")
    with page.expect_response(f"{url}/classify?details") as response:
        page.set_input_files("#files", [SAMPLES / "digit.png", SAMPLES / "digits/4.png"])
    assert "content-length" not in response.value.headers, "the headers waited for the answer"
    expect(page.locator(".verdict")).to_have_text(["7", "4"])
    expect(page.locator(".frame img").first).to_have_js_property("naturalWidth", 28)
    expect(page.locator("#facts")).to_contain_text("Queries prepared2")
    page.screenshot(path=shots / "answers.png")
    assert not complaints, complaints
    assert all(request.startswith((url, "data:")) for request in requests), requests

    drop = """() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["no scan"], "notes.txt"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop)
    expect(page.locator(".failed .verdict")).to_contain_text("not a PNG")
    expect(page.locator("#tally")).to_have_text("2 of 3")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 420, "height": 900})
    page.screenshot(path=shots / "narrow-dark.png", full_page=True, animations="disabled")


def keeps_text_as_text(page: Page, url: str, shots: Path) -> None:
    page.goto(url)
    scan = (SAMPLES / "chest.dcm").read_bytes()
    page.set_input_files("#files", FilePayload(name=MARKUP, mimeType="application/dicom", buffer=scan))
    expect(page.locator(".answered .name")).to_have_text(MARKUP)
    expect(page.locator("#facts")).to_contain_text("<i>chest")
    expect(page.locator("img[src=x], i")).to_have_count(0)
    page.screenshot(path=shots / "markup.png")


def lists_rows(page: Page, url: str, shots: Path) -> None:
    complaints: list[str] = []
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(url)
    columns = page.request.get(f"{url}/status").json()["model"]["table"]["columns"]
    expect(page.locator("#columns dt")).to_have_text([column["name"] for column in columns])
    header = ",".join(["patient", *(column["name"] for column in columns)])
    values = [str(column["low"] or 0) for column in columns]
    rows = [[MARKUP, *values], ["P2", "high", *values[1:]], *([f"P{row}", *values] for row in range(3, 601))]
    text = "\n".join([header, *map(",".join, rows)])
    page.fill("#id", "patient")
    page.set_input_files("#files", FilePayload(name="patients.csv", mimeType="text/csv", buffer=text.encode()))
    expect(page.locator(".summary")).to_have_text("599 of 600 answered")
    expect(page.locator("td.id").first).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)
    expect(page.locator("tbody tr")).to_have_count(500)
    page.screenshot(path=shots / "table.png")
    page.click(".more")
    expect(page.locator("tbody tr")).to_have_count(600)
    page.check(".only input")
    expect(page.locator("td.id")).to_have_text(["P2"])
    expect(page.locator("td.error")).to_contain_text('"high" is not a number')

    page.set_input_files("#files", SAMPLES / "digit.png")
    expect(page.locator(".refused .error")).to_contain_text("reads tables")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 420, "height": 900})
    page.screenshot(path=shots / "table-narrow-dark.png", full_page=True)
    assert not complaints, complaints


def export(page: Page, model: str) -> list[dict[str, str]]:
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Export {model} as CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def picks_keeps_and_exports(page: Page, url: str, shots: Path) -> None:
    complaints: list[str] = []
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(url)
    expect(page.locator("#model option")).to_contain_text(["digits", "<i>chest", TABLES])
    scans = [
        FilePayload(name="=1+1.png", mimeType="image/png", buffer=(SAMPLES / "digit.png").read_bytes()),
        FilePayload(name='Größe, "2".png', mimeType="image/png", buffer=b"no scan"),
    ]
    page.set_input_files("#files", scans)
    expect(page.locator(".verdict")).to_contain_text(["7", "not a PNG"])
    page.select_option("#model", TABLES)
    page.set_input_files("#files", SAMPLES / "patients.csv")
    expect(page.locator(".summary")).to_have_text("5 of 5 answered")
    shown = page.locator("#results").text_content()
    exported = [export(page, model) for model in ("digits", TABLES)]
    assert [(row["image"], row["label"], bool(row["error"])) for row in exported[0]] == [
        ("'=1+1.png", "7", False),
        ('Größe, "2".png', "", True),
    ], exported
    assert [row["row"] for row in exported[1]] == list("12345"), exported

    page.fill("#id", "patient")
    page.reload()
    expect(page.locator("#id")).to_have_value("patient")
    expect(page.locator("#model")).to_have_value(TABLES)
    expect(page.locator("#facts")).to_contain_text(TABLES)
    assert page.locator("#results").text_content() == shown
    expect(page.locator(".answered .frame img")).to_have_js_property("naturalWidth", 28)
    assert [export(page, model) for model in ("digits", TABLES)] == exported
    page.screenshot(path=shots / "models.png")

    page.click("#clear")
    page.reload()
    expect(page.locator("#model")).to_have_value(TABLES)
    expect(page.locator("#results li, #exports button")).to_have_count(0)
    assert not complaints, complaints


def says_what_a_reload_loses(page: Page, url: str) -> None:
    page.goto(url)
    page.route("**/classify*", lambda route: None)
    page.set_input_files("#files", SAMPLES / "digit.png")
    expect(page.locator(".verdict")).to_have_text("Waiting")
    page.reload()
    expect(page.locator(".failed .verdict")).to_contain_text("reloaded before")
    page.unroute_all(behavior="ignoreErrors")

    fill_storage = """() => {
        for (let size = 1 << 22; size >= 1; size /= 2) {
            try { sessionStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }"""
    page.evaluate(fill_storage)
    page.set_input_files("#files", SAMPLES / "digit.png")
    expect(page.locator("#unkept")).to_contain_text("Export them before you reload")
    assert [row["label"] for row in export(page, "digits")] == ["7"]


def asks_about_texts(page: Page, url: str, shots: Path) -> None:
    complaints: list[str] = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(url)
    page.select_option("#model", "notes")
    page.fill("#text", MARKUP * 4 + " mild fracture")
    page.click("#typing button")
    expect(page.locator("td.error")).to_contain_text("--truncate")
    expect(page.locator("#results img")).to_have_count(0)
    page.check("#truncate")
    page.click("#typing button")
    expect(page.locator("td.answer")).to_contain_text("(truncated)")
    page.fill("#generate", "2")
    page.set_input_files("#files", FilePayload(name="note.txt", mimeType="text/plain", buffer=b"mild fracture"))
    expect(page.locator("td.answer").first).to_have_text('" of the"')
    page.screenshot(path=shots / "texts.png")
    assert not complaints, complaints


def refuses_another_origin(page: Page, url: str, other: str) -> None:
    """The browser really sends this request, so the daemon must refuse it."""
    page.route(f"{other}/", lambda route: route.fulfill(content_type="text/html", body="another site"))
    page.goto(other)
    post = """url => {
        const form = Object.assign(document.createElement("form"), { method: "post", action: url });
        form.enctype = "multipart/form-data";
        document.body.appendChild(form).submit();
    }"""
    with page.expect_response(f"{url}/classify") as response:
        page.evaluate(post, f"{url}/classify")
    assert response.value.status == 403


def uploads_wait_for_neither_answers_nor_drawing(page: Page) -> None:
    """A stand-in daemon holds back each answer, and the page's own thread, until every scan has come."""
    scans = 4
    everyone = threading.Barrier(scans + 1, timeout=30)

    class Daemon(SimpleHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            everyone.wait()
            self.wfile.write(b'{"error": "held back"}')

        def log_message(self, format: str, *args: object) -> None:
            pass

    drop_and_block = """scans => {
        const dataTransfer = new DataTransfer();
        while (scans--) dataTransfer.items.add(new File(["scan"], "scan.png"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        const request = new XMLHttpRequest();
        request.open("POST", "block", false);
        request.send();
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Daemon, directory=str(PAGE))) as daemon:
        threading.Thread(target=daemon.serve_forever, daemon=True).start()
        with page.expect_worker() as worker:
            page.goto(f"http://127.0.0.1:{daemon.server_port}")
        assert worker.value.evaluate("UPLOADS") < scans
        page.evaluate(drop_and_block, scans)
        expect(page.locator(".verdict")).to_have_text(["held back"] * scans)
        daemon.shutdown()


def main(programs: Path, shots: Path) -> None:
    server, client = programs / "onn-server", programs / "onn-client"
    expect.set_options(timeout=30_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ.update(ONN_CACHE_DIR=scratch, ONN_STATE_DIR=scratch, ONN_CREDENTIALS=f"{scratch}/lab")
        subprocess.run([server, "invite", "radiology", "--budget", "1000", "--output", f"{scratch}/lab"], check=True)
        models = ["--model", "digits", "--model", "<i>chest=chest-xray", "--model", TABLES]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with (
            listening(server, *models, "--protocol", "layered") as address,
            listening(client, "daemon", "--server", address) as digits,
            listening(client, "daemon", "--server", address, "--model", "<i>chest") as chest,
            listening(client, "daemon", "--server", address, "--model", TABLES) as tables,
        ):
            classifies(browser.new_page(viewport={"width": 1060, "height": 700}), digits, shots)
            keeps_text_as_text(browser.new_page(), chest, shots)
            lists_rows(browser.new_page(viewport={"width": 1060, "height": 800}), tables, shots)
            picks_keeps_and_exports(browser.new_page(viewport={"width": 1060, "height": 900}), digits, shots)
            says_what_a_reload_loses(browser.new_page(), digits)
            refuses_another_origin(browser.new_page(), digits, chest)
        with (
            listening(server, "--model", "digits", *LANGUAGE_MODEL) as address,
            listening(client, "daemon", "--server", address) as texts,
        ):
            asks_about_texts(browser.new_page(viewport={"width": 1060, "height": 950}), texts, shots)
        uploads_wait_for_neither_answers_nor_drawing(browser.new_page())
    print("the page works")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
