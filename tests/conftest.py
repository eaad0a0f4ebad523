import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import sk_hsi as hsi

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("SK_HSI_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SK_HSI_DATA does not name a folder of real files")
    return Path(folder)


@pytest.fixture(scope="session")
def pines():
    return hsi.load_indian_pines()


@pytest.fixture(scope="session")
def potatoes():
    return hsi.make_potatoes(12, shape=(16, 14), n_bands=32, random_state=0)


@pytest.fixture(scope="session")
def potato_pixels(potatoes):
    return hsi.labelled_pixels(potatoes.cubes, potatoes.labels)
