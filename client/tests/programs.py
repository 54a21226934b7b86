"""Running the server and the daemon for the tests in this folder."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
EXPORTS = SAMPLES.parent / "compiler/tests/exports"
LANGUAGE_MODEL = [
    *("--model", f"notes={EXPORTS}/gpt2-dynamo.onnx", "--tokens", "24", "--first-position", "0"),
    *("--tokenizer", f"{EXPORTS}/notes-tokenizer.json", "--calibration", f"{EXPORTS}/notes-calibration.csv"),
]


@contextmanager
def listening(program: Path, *arguments: str) -> Iterator[str]:
    """Runs a program on a free port, and gives its address. What it printed is shown if the test fails."""
    command = [str(program), *arguments, "--listen", "127.0.0.1:0"]
    printed: list[str] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                printed.append(line)
                # A line of standard error may have begun before it.
                if "listening on " in line:
                    break
            else:
                raise RuntimeError(f"{program.name} did not start")
            threading.Thread(target=printed.extend, args=[process.stdout], daemon=True).start()
            yield line.split()[-1]
        except Exception:
            sys.stderr.writelines(printed)
            raise
        finally:
            process.terminate()
            process.wait()
