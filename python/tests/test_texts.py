import onn
import pandas as pd
import pytest
import tokenizers
from conftest import EXPORTS, scores

TEXTS = pd.read_csv(EXPORTS / "notes-calibration.csv")["text"]
TOKENIZER = EXPORTS / "notes-tokenizer.json"


@pytest.fixture(scope="module")
def classifier():
    tokenizer = tokenizers.Tokenizer.from_file(str(TOKENIZER))
    return onn.compile(EXPORTS / "distilbert-dynamo.onnx", list(TEXTS), tokenizer=tokenizer, tokens=24, head="classes")


def test_texts_come_alone_in_lists_in_frames_or_in_files(classifier, tmp_path):
    texts = [TEXTS[0], 'NA, "text"', "NA"]
    file = tmp_path / "note.txt"
    file.write_text(texts[0])
    expected = scores(onn.evaluate(classifier, texts).answers)
    with onn.serve(classifier, reveal="scores", protocol="layered") as server:
        client = onn.Client(server.address)
        assert client.predict(texts[0]).scores == client.predict(file).scores == expected[0]
        assert scores(client.predict(pd.Series(texts))) == expected
        assert scores(client.predict(pd.DataFrame({"note": texts}), column="note")) == expected
        with pytest.raises(onn.InputError, match="a text or a path"):
            client.predict(str(file))
        with pytest.raises(onn.NoAnswer, match="`truncate`"):
            client.predict(texts[0] * 30)
        assert client.predict(texts[0] * 30, truncate=True).truncated
        with pytest.raises(onn.InputError, match="only a next-token model"):
            client.predict(texts[0], generate=2)


def test_a_missing_text_keeps_its_place_and_gets_no_answer(classifier):
    texts = [TEXTS[0], None, TEXTS[1]]
    for samples in (texts, pd.Series(texts), pd.DataFrame({"text": texts})):
        with pytest.warns(UserWarning, match="1 of 3"):
            answers = onn.evaluate(classifier, samples).answers
        assert [answer.label is None for answer in answers] == [False, True, False]


def test_a_text_is_continued():
    options = {"tokens": 24, "first_position": 0, "agreement": "80%"}
    model = onn.compile(EXPORTS / "gpt2-dynamo.onnx", TEXTS, tokenizer=TOKENIZER, **options)
    with onn.serve(model, protocol="layered") as server:
        answer = onn.Client(server.address).predict("no acute", generate=3)
    assert answer.tokens[0] == onn.evaluate(model, "no acute").answers[0].class_
    assert answer.continuation.startswith(answer.label)
