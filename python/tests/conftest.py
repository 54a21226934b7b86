from pathlib import Path

import onn
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
EXPORTS = ROOT / "compiler/tests/exports"
TABLES = ROOT / "compiler/tests/tables"


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ONN_STATE_DIR", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def embedded(own_folders):
    with onn.serve(protocol="layered", reveal="scores") as server:
        yield server


@pytest.fixture
def digits(embedded):
    with onn.Client(embedded.address, model="digits") as client:
        yield client


@pytest.fixture
def cancer(embedded):
    with onn.Client(embedded.address, model="breast-cancer") as client:
        yield client


@pytest.fixture
def patients():
    return pd.read_csv(SAMPLES / "patients.csv")


def scores(answers):
    return [answer.scores for answer in answers]
