import io

import numpy as np
import onn
import pandas as pd
import pydicom
import pytest
from conftest import SAMPLES, scores
from PIL import Image

DIGIT = SAMPLES / "digit.png"
GREY = np.asarray(Image.open(DIGIT).convert("L"))
COLOUR = np.dstack([GREY] * 3)


def sideways():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(GREY).transpose(Image.Transpose.ROTATE_90).save(file, "PNG", exif=exif)
    return Image.open(file)


FORMS = {
    "str": str(DIGIT),
    "bytes": DIGIT.read_bytes(),
    "pillow": Image.open(DIGIT),
    "turned by exif": sideways(),
    **{mode: Image.fromarray(GREY).convert(mode) for mode in ("RGB", "RGBA", "LA", "P", "CMYK", "I", "F")},
    "u1": GREY,
    "column-major": np.asfortranarray(GREY),
    "i8": GREY.astype("i8"),
    "big-endian u2": (GREY.astype("u2") * 257).astype(">u2"),
    "f4 to 1": GREY.astype("f4") / 255,
    "f8 to 255": GREY.astype("f8"),
    "one channel": GREY[..., None],
    "colour": COLOUR,
    "colour to 1": COLOUR / 255,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_picture_in_memory_has_the_scores_of_its_file(digits, form):
    answer = digits.predict(FORMS[form])
    assert (answer.label, answer.class_) == ("7", 7)
    assert answer.scores == onn.evaluate("digits", DIGIT).answers[0].scores


def test_lists_stacks_and_folders_keep_their_order(digits):
    files = sorted((SAMPLES / "digits").iterdir())
    stack = np.stack([Image.open(file).convert("L") for file in files])
    expected = scores(digits.predict(SAMPLES / "digits"))
    assert [int(np.argmax(each)) for each in expected] == list(range(10))
    mixed = [files[0], Image.open(files[1]), stack[2], str(files[3]), *stack[4:, None]]
    for samples in (stack, stack[:, None], stack[..., None], mixed, iter(files), pd.Series(files)):
        assert scores(digits.predict(samples)) == expected
    assert len(digits.predict([DIGIT])) == 1
    assert digits.predict([]) == []


def test_each_frame_of_a_file_has_its_label_in_a_series(digits, tmp_path):
    Image.fromarray(GREY).save(tmp_path / "two.tif", append_images=[Image.fromarray(GREY)])
    index = pd.MultiIndex.from_tuples([("b", 1), ("a", 0)], names=["ward", "bed"])
    frame = digits.predict(pd.Series([tmp_path / "two.tif", DIGIT], index)).to_frame()
    assert frame.index.tolist() == [("b", 1), ("b", 1), ("a", 0)]
    assert frame.index.names == ["ward", "bed"]


def test_a_dataset_has_the_answer_and_the_identifiers_of_its_file(embedded):
    client = onn.Client(embedded.address, model="chest-xray")
    dataset = pydicom.dcmread(SAMPLES / "chest.dcm")
    dataset.StudyInstanceUID = "1.2.3"
    bare = pydicom.Dataset(dataset)
    from_file, *others = client.predict([SAMPLES / "chest.dcm", dataset, bare])
    assert [(one.scores, one.study_uid) for one in others] == [(from_file.scores, "1.2.3")] * 2


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (np.stack([GREY] * 3), "three pictures or one in colour"),
        (np.zeros((5, 784), "u1"), "a picture in each row"),
        (GREY.ravel(), "holds none"),
        (GREY.astype(complex), "no picture"),
        (np.zeros((28, 28), "u1"), "blank"),
        ((GREY / 255 - 0.13) / 0.31, "scan 1: "),
        ("absent.png", "absent.png"),
        (pd.DataFrame({"a": [1]}), "reads scans"),
        (7, "cannot be a int"),
        (io.BytesIO(b"a\nb"), "an open file"),
        ([GREY, Image.open(io.BytesIO(DIGIT.read_bytes()[:99]))], "scan 2: "),
    ],
)
def test_what_is_not_clearly_a_picture_is_refused(digits, samples, words):
    with pytest.raises(onn.InputError, match=words):
        digits.predict(samples)


def test_one_bad_picture_among_several_loses_no_answer(digits):
    with pytest.warns(UserWarning, match="1 of 3 samples.*scan 2"):
        answers = digits.predict([GREY, b"no picture", DIGIT])
    assert [answer.label for answer in answers] == ["7", None, "7"]
    assert isinstance(answers[1].error, onn.InputError)
    frame = answers.to_frame()
    assert frame["error"].notna().tolist() == [False, True, False]
    assert frame["score 7"][0] == answers[0].scores[7]
