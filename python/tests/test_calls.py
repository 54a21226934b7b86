"""What holds for every call: exceptions, Ctrl-C, the GIL and progress."""

import multiprocessing
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onn
import pytest
from conftest import EXPORTS, SAMPLES

DIGIT = SAMPLES / "digit.png"


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_wait_and_hangs_up_while_other_threads_run():
    def accept_and_interrupt(listener):
        connection, _ = listener.accept()
        os.kill(os.getpid(), signal.SIGINT)
        with connection:
            while connection.recv(4096):
                pass
        return "hung up"

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        silent = threads.submit(accept_and_interrupt, listener)
        with pytest.raises(KeyboardInterrupt):
            onn.Client(f"127.0.0.1:{listener.getsockname()[1]}").predict(DIGIT)
        assert silent.result() == "hung up"


def test_an_interrupted_run_keeps_its_answers_and_the_client_goes_on(digits):
    def interrupt(step, done, total):
        if step == "asking" and done > 0:
            assert total == 20_000
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        digits.predict([DIGIT] * 20_000, progress=interrupt)
    assert len(caught.value.answers) < 20_000
    assert all(answer.label == "7" for answer in caught.value.answers)
    assert digits.predict(DIGIT).label == "7"


def test_ctrl_c_ends_a_compilation_and_removes_its_samples(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    pictures = np.random.default_rng(0).integers(256, size=(2000, 32, 32, 3), dtype="u1")
    with pytest.raises(KeyboardInterrupt):
        onn.compile(EXPORTS / "swin-script.onnx", pictures, progress=lambda *_: signal.raise_signal(signal.SIGINT))
    assert not any(tmp_path.iterdir())


def test_a_bar_shows_when_it_is_asked_for(digits, capsys, monkeypatch):
    monkeypatch.setattr("onn._progress._QUIET_SECONDS", 0)
    digits.predict([DIGIT] * 200)
    assert capsys.readouterr().err == ""
    digits.predict([DIGIT] * 200, progress=True)
    assert "/200" in capsys.readouterr().err


def test_threads_share_a_client(digits):
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(digits.predict, sorted((SAMPLES / "digits").iterdir()))
        assert [answer.class_ for answer in answers] == list(range(10))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_is_told_why_it_cannot_ask(digits):
    def ask():
        with pytest.raises(onn.Error, match="spawn"):
            digits.predict(DIGIT)
        digits.close()

    digits.predict(DIGIT)
    child = multiprocessing.get_context("fork").Process(target=ask)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_each_refusal_has_its_own_exception(embedded, tmp_path):
    with pytest.raises(onn.InputError, match="HOST:PORT"):
        onn.Client("no address")
    with pytest.raises(onn.CredentialsError):
        onn.Client(credentials=tmp_path / "absent")
    with pytest.raises(onn.ServerError, match="absent"):
        onn.Client(embedded.address, model="absent").predict(DIGIT)
    with pytest.raises(onn.WrongModel):
        onn.Client(embedded.address, expect="0" * 64).predict(DIGIT)
    with pytest.raises(onn.ServerError, match="did not start.*`noise`"), onn.serve(noise={"absent": 1}):
        pass
    with onn.serve("digits") as server:
        client = onn.Client(server.address, retries=0)
        assert [model.name for model in client.models()] == ["digits"]
        client.predict(DIGIT)
    with pytest.raises(onn.ServerUnavailable):
        client.predict(DIGIT)


def test_a_spent_budget_keeps_the_answers_that_it_paid_for(tmp_path):
    state, credentials = tmp_path / "state", tmp_path / "lab.credentials"
    with onn.serve(onn.load("digits"), tls="required", state_dir=state, protocol="layered") as server:
        invite = ["onn-server", "invite", "lab", "--budget", "3", "--address", server.address, "--state-dir", state]
        subprocess.run(invite, cwd=tmp_path, check=True)
        with pytest.raises(onn.CredentialsError):
            onn.Client(server.address).predict(DIGIT)
        with pytest.raises(onn.BudgetSpent) as caught:
            onn.Client(credentials=credentials).predict(SAMPLES / "digits")
    assert [answer.class_ for answer in caught.value.answers] == [0, 1, 2]
