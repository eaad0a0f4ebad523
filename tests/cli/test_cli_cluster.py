import json
import shutil
from pathlib import Path

import pytest

import sk_hsi as hsi

from .test_cli_commands import _files, refusal, run, saved  # noqa: F401

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    # In a process of its own, the worker has another current folder than the command.
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        yield cluster.scheduler_address


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path("maps").rglob("*")}


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("options", ["--json", "--objects class --probabilities --format envi"])
def test_a_cluster_gives_the_same_files_messages_and_status(address, options):
    run("predict m.skhsi in --objects class --probabilities -o earlier")
    Path("earlier/c_probabilities.tif").write_text("someone's own")
    Path("in/b.hdr").write_text("ENVI\nsamples = 3")
    outcomes = []
    for scheduler in ("", f"--scheduler {address}"):
        shutil.rmtree("maps", ignore_errors=True)
        shutil.copytree("earlier", "maps")
        result = run(f"predict m.skhsi in {options} {scheduler}", code=1)
        outcomes.append((result.stdout, result.stderr, contents()))
    assert outcomes[0] == outcomes[1]
    assert "Warning: maps" in result.stderr
    assert "1 of 3 files failed" in result.stderr


def test_one_bad_file_gives_the_same_error(address):
    Path("in/b.hdr").write_text("ENVI\nsamples = 3")
    line = "predict m.skhsi in/b.hdr"
    assert refusal(f"{line} --scheduler {address}") == refusal(line)


@pytest.mark.parametrize("hidden", ["in", "maps"])
def test_workers_that_see_other_files_stop_the_command(address, hidden):
    class Elsewhere(distributed.WorkerPlugin):
        def setup(self, worker):
            self.exists = exists = Path.exists
            Path.exists = lambda path: hidden not in path.parts[-3:] and exists(path)

        def teardown(self, worker):
            Path.exists = self.exists

    with distributed.Client(address) as client:
        client.register_plugin(Elsewhere(), name="elsewhere")
        try:
            message = refusal(f"predict m.skhsi in --scheduler {address}")
        finally:
            client.unregister_worker_plugin("elsewhere")
    assert f"does not see {Path(hidden).absolute()}" in message
    assert "same paths" in message
    assert not contents()


def test_a_search_on_a_cluster_ranks_as_one_here(address):
    made = hsi.make_potatoes(12, shape=(12, 12), n_bands=16, random_state=0)
    for n, (cube, labels) in enumerate(zip(made.cubes, made.labels, strict=True)):
        hsi.write_cube(f"cubes/{n}.hdr", cube)
        hsi.write_labels(f"labels/{n}.hdr", labels)
    Path("space.toml").write_text(
        '[[pipeline]]\nfirst = ["none", "SNV"]\nclassifier = ["GaussianNB", "PLSDAClassifier"]'
    )
    line = "search cubes labels --space space.toml --json"
    here = json.loads(run(line).stdout)
    with distributed.Client(address, set_as_default=False) as client:
        before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        there = json.loads(run(f"{line} --scheduler {address}").stdout)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= before + 3
    assert there["held_out"] == here["held_out"]
    assert [r["score"] for r in there["leaderboard"]] == [r["score"] for r in here["leaderboard"]]
