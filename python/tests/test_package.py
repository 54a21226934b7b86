"""What `pip install` gives."""

import json
import re
import signal
import subprocess
import sys

import onn
import pytest
from conftest import ROOT, SAMPLES


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_readme_goes_from_a_trained_model_to_an_answer_in_ten_lines(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) <= 10
    assert python(code, tmp_path) == "malignant\n"


def test_the_examples_of_the_manual_run(tmp_path):
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    assert "True" in python("\n".join(re.findall(r"```python\n(.*?)```", pages, re.DOTALL)), tmp_path)


def test_the_programs_are_on_the_path(digits, embedded):
    command = ["onn-client", "--server", embedded.address, "--json", "--input", SAMPLES / "digit.png"]
    line = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    answer = digits.predict(SAMPLES / "digit.png")
    assert [name for name in line if getattr(answer, name.replace("class", "class_")) is None] == []
    assert line["scores"] == answer.scores
    assert subprocess.run([*command, "absent.png"], capture_output=True, check=False).returncode == 1


def test_ctrl_c_stops_the_server_program():
    command = ["onn-server", "--model", "breast-cancer", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        next(line for line in server.stdout if line.startswith("listening"))
        server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_a_server_does_not_outlive_a_parent_that_is_killed(tmp_path):
    code = "import onn, os\nwith onn.serve('digits') as server:\n print(server.address, flush=True)\n os._exit(0)"
    client = onn.Client(python(code, tmp_path).strip(), retries=0)
    with pytest.raises(onn.ServerUnavailable):
        while True:
            client.models()
