import numpy as np
import onn
import pandas as pd
import pytest
from conftest import EXPORTS, SAMPLES, TABLES, scores
from PIL import Image


def test_rows_in_memory_have_the_scores_of_their_file(cancer, patients):
    expected = scores(cancer.predict(SAMPLES / "patients.csv"))
    numbers = patients.drop(columns="patient")
    array = numbers.to_numpy()
    for rows in (patients, patients[patients.columns[::-1]], array, list(array), array.tolist()):
        assert scores(cancer.predict(rows)) == expected
    assert scores(cancer.predict(numbers.convert_dtypes())) == expected
    assert scores(cancer.predict(pd.DataFrame(array))) == expected
    named = numbers[numbers.columns[::-1]].rename(columns=lambda name: name.replace(" ", "_"))
    for rows in (named.to_dict("records"), named.itertuples(), named.to_records()):
        assert scores(cancer.predict(rows)) == expected
    for row in (patients.iloc[2], patients.iloc[2].to_dict(), array[2], array[2].tolist()):
        assert cancer.predict(row).scores == expected[2]


def test_answers_join_the_frame_that_was_asked_about(cancer, patients):
    patients.index = list("vwxyz")
    patients["patient"] = ['a "b"', "c,d", "e\nf", "0,5", "007"]
    patients["mean radius"] = patients["mean radius"].astype(object).where(patients.index != "x", "large")
    with pytest.warns(UserWarning, match="mean radius"):
        answers = cancer.predict(patients, id="patient")
    joined = patients.join(answers.to_frame())
    assert joined["id"].tolist() == joined["patient"].tolist()
    assert joined["label"].isna().tolist() == [False, False, True, False, False]
    assert len(pd.DataFrame(answers)) == 5
    answers.reverse()
    assert answers[1:].to_frame()["id"].to_dict() == patients["patient"][:-1].to_dict()
    assert str(answers[2].error).startswith('row 3 id e\nf: column "mean radius"')
    with pytest.raises(onn.NoAnswer, match="not a number"):
        cancer.predict(patients.loc["x"])


def test_rows_that_do_not_fit_are_refused(cancer, patients):
    with pytest.raises(onn.InputError, match='no column "mean radius"'):
        cancer.predict(patients.drop(columns="mean radius"))
    with pytest.raises(onn.InputError, match="3 values, and there are 30 columns"):
        cancer.predict(np.ones((2, 3)))
    with pytest.raises(onn.InputError, match="only one of the rows"):
        cancer.predict([{"a": 1}, {"A": 1}])
    with pytest.raises(onn.InputError, match="a cell holds a list"):
        cancer.predict(patients.to_dict("list"))
    with pytest.raises(onn.InputError, match="given a picture"):
        cancer.predict(Image.new("L", (9, 9)))


def test_a_point_is_decimal_whatever_the_other_cells_show():
    frame = pd.read_csv(TABLES / "ridge.csv").drop(columns="scores")
    model = onn.compile(TABLES / "ridge.onnx", frame, head="values")
    row = frame[:1].assign(**{"blood pressure": 120, "marker": 1.234, "change": 1, "note": "0,5"})
    assert onn.evaluate(model, row).answers[0].values == onn.evaluate(model, row.assign(note="")).answers[0].values


def test_categories_and_missing_values_reach_the_trees():
    frame = pd.read_csv(TABLES / "forest-pipeline.csv")
    expected = np.array([cell.split() for cell in frame.pop("scores")], float)
    model = onn.compile(TABLES / "forest-pipeline.onnx", frame)
    for rows in (frame, frame.convert_dtypes(), frame.astype({"smoker": "category"})):
        answers = onn.evaluate(model, rows, compare=expected).answers
        assert np.allclose([answer.probabilities for answer in answers], expected, atol=0.01)


def test_an_array_calibrates_and_asks_by_position():
    frame = pd.read_csv(TABLES / "xgboost-value.csv")
    expected, rows = frame.pop("scores"), frame.to_numpy()
    model = onn.compile(TABLES / "xgboost-value.onnx", rows)
    with onn.serve(model, reveal="scores") as server:
        answers = onn.Client(server.address).predict(rows[:5])
    assert np.allclose([answer.values[0] for answer in answers], expected[:5], atol=0.01)


def test_a_row_names_its_scan_or_holds_it(tmp_path, monkeypatch):
    frame = pd.read_csv(TABLES / "image-and-row.csv").drop(columns="scores")
    pixels = np.asarray(Image.open(EXPORTS / "drawings.png").convert("RGB"))
    side = pixels.shape[1]
    pictures = [Image.fromarray(pixels[side * index :][:side]) for index in range(len(frame))]
    monkeypatch.chdir(tmp_path)
    for name, picture in zip(frame["file"], pictures, strict=True):
        picture.save(name)
    held = frame.assign(file=pd.Series(pictures, dtype=object))
    models = [onn.compile(TABLES / "image-and-row.onnx", rows) for rows in (frame, held)]
    first, *others = [scores(onn.evaluate(model, rows).answers) for model in models for rows in (frame, held)]
    assert None not in first
    assert others == [first] * 3
