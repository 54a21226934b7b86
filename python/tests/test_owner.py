import numpy as np
import onn
import onnx
import pandas as pd
import pytest
from conftest import EXPORTS, SAMPLES, TABLES, scores
from onn import _native
from onn._words import words
from PIL import Image

DIGITS = sorted((SAMPLES / "digits").iterdir())


@pytest.fixture(scope="module")
def drawings():
    pixels = np.asarray(Image.open(EXPORTS / "drawings.png").convert("RGB"))
    return pixels.reshape(-1, pixels.shape[1], pixels.shape[1], 3)[:60]


def test_samples_in_memory_compile_as_their_folder_does(drawings, tmp_path):
    for number, drawing in enumerate(drawings):
        Image.fromarray(drawing).save(tmp_path / f"{number:03}.png")
    file, options = EXPORTS / "resnet-dynamo.onnx", {"mean": 0.5, "std": [0.25] * 3, "head": "classes"}
    from_files = onn.compile(file, tmp_path, **options)
    expected = onn.evaluate(from_files, tmp_path).answers
    truth = [answer.class_ for answer in expected]
    for samples in (drawings, sorted(tmp_path.iterdir())):
        model = onn.compile(onnx.load(file), samples, truth=truth, **options)
        assert scores(onn.evaluate(model, samples).answers) == scores(expected)
        assert "accuracy: 100.00% (60 of 60)" in str(model.report)
    model.save(tmp_path / "saved.onn")
    assert onn.load(tmp_path / "saved.onn").fingerprint == model.fingerprint != from_files.fingerprint


def test_a_report_is_a_table_in_which_names_stay_text():
    frame = pd.read_csv(TABLES / "ridge.csv").drop(columns="scores").rename(columns={"age": "<script>"})
    model = onn.compile((TABLES / "ridge.onnx").read_bytes(), frame, head="values", range={"<script>": (0, 200)})
    page = model._repr_html_()
    assert "<th>sum bits</th>" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert model.report.to_frame()["kind"].tolist()[-1] == "answer"


def test_compile_has_every_option_of_the_program():
    ours = {*onn.CompileOptions.__annotations__, "labels", "tokenizer"}
    assert ours == {name.replace("-", "_") for name in _native.Model.options()}
    options = {"window": [(-600, 1500), (40, 400)], "size": (9, 8), "ignore": ["a,b", "c"], "bgr": True, "crop": None}
    assert words(options) == ["--window=-600,1500", "--window=40,400", "--size=9x8", "--ignore=a,b", "--ignore=c", "--bgr"]


def test_what_does_not_compile_says_why(drawings):
    file = EXPORTS / "resnet-dynamo.onnx"
    with pytest.raises(onn.CompileError, match="^model.onnx: "):
        onn.compile(b"no model", drawings)
    with pytest.raises(onn.InputError, match="invalid value 'many' for `head`"):
        onn.compile(file, drawings, head="many")
    with pytest.raises(onn.InputError, match="2 entries for 60 samples"):
        onn.compile(file, drawings, truth=[0, 1])
    with pytest.raises(TypeError, match="meen"):
        onn.compile(file, drawings, meen=0.5)


def test_evaluate_measures_and_compares():
    evaluation = onn.evaluate("digits", DIGITS, truth=[1, None, *range(2, 10)])
    assert evaluation.accuracy == 8 / 9
    assert evaluation.measures["1"]["sensitivity"] == 0
    assert onn.evaluate("digits", SAMPLES / "digits", truth=SAMPLES / "digits.csv").accuracy == 1
    with pytest.raises(onn.Disagreement, match="2 of 10"):
        onn.evaluate("digits", DIGITS, compare=np.arange(10) % 2)


def test_truth_under_another_index_is_refused(patients):
    truth = pd.Series(["benign"] * 3 + ["malignant"] * 2)
    assert onn.evaluate("breast-cancer", patients, truth=truth).measures["benign"]["samples"] == 3
    with pytest.raises(onn.InputError, match="another index"):
        onn.evaluate("breast-cancer", patients, truth=truth[::-1])


def test_a_proof_of_answers_holds_for_its_own_samples_and_model(tmp_path):
    model, pictures = onn.load("digits"), [Image.open(file) for file in DIGITS[:2]]
    proof = onn.prove(model, pictures, reveal="top:2")
    proof.save(tmp_path / "answers.proof")
    for form in (proof, bytes(proof), tmp_path / "answers.proof"):
        answers = onn.verify(form, DIGITS[:2], expect=model.fingerprint)
        assert [answer.top[0].class_ for answer in answers] == [0, 1]
    with pytest.warns(UserWarning, match="pass `expect`"):
        onn.verify(proof, pictures)
    with pytest.raises(onn.InvalidProof, match="other samples"):
        onn.verify(proof, pictures[::-1], expect=model.fingerprint)
    with pytest.raises(onn.InvalidProof, match="not the one"):
        onn.verify(proof, pictures, expect="0" * 64)
    with pytest.raises(onn.InvalidProof):
        onn.verify(bytes(proof)[:-1], pictures, expect=model.fingerprint)


def test_a_proof_of_accuracy_gives_the_tallies(patients):
    model, truth = onn.load("breast-cancer"), ["benign"] * 5
    proof = onn.prove(model, patients, accuracy=True, truth=truth)
    shown = onn.verify(proof, patients.assign(truth=truth), target="truth", expect=model.fingerprint)
    assert 0 < shown.accuracy == onn.evaluate(model, patients, truth=truth).accuracy < 1
    assert [(tally.label, tally.samples) for tally in shown.tallies] == [("benign", 5)]
