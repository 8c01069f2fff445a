import copy
import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

from ringgauge import Curve, Estimator, Grid, InvalidInputError, Sites


def test_the_default_snapshot_and_model_are_pinned():
    handle = Estimator("h100_sxm", "sendrecv")
    _, (_, version, keywords) = handle.__reduce__()
    assert (version, keywords["snapshot"], keywords["model"]) == (1, handle.data, "calibrated")


def test_an_unknown_format_or_snapshot_is_refused():
    handle = Estimator("h100_sxm", "all_reduce", 8)
    for subject in (handle, handle.estimate(1024)):
        with pytest.raises(InvalidInputError, match="format 2"):
            pickle.loads(pickle.dumps(subject, 0).replace(b"I1\n", b"I2\n"))
    with pytest.raises(InvalidInputError, match="unknown snapshot"):
        pickle.loads(pickle.dumps(handle, 0).replace(handle.data.encode(), b"later"))


ROWS, LATENCIES = [(1, 8), (4, 8), (1, 32), (4, 32)], [1, 16, 2, 40]


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize(
    ("subject", "query"),
    [
        (Estimator("h100_sxm", "alltoall", 32, nodes=8, fabric="roce", nic_gbps=0.1 + 0.2), 3e6),
        (Estimator("h100_sxm", "all_reduce", 4, backend="vllm", mode="empirical"), 3e6),
        (Curve([2, 4], [1, 3], power_w=[5, None], below="constant", above=0.25), [1, 3, 9]),
        (Grid(ROWS, LATENCIES, square_root_axes=[0], best_case_ms=operator.add), [(2, 9), (9, 9)]),
        (Sites(ROWS, LATENCIES, curve_axis=1, neighbours=1, axis_tolerance=(0, 1.0)), (3, 16)),
    ],
)
def test_copies_give_the_same_bits(subject, query, protocol):
    for twin in (pickle.loads(pickle.dumps(subject, protocol)), copy.deepcopy(subject)):
        assert (type(twin), twin.__reduce__()[1]) == (type(subject), subject.__reduce__()[1])
        assert pickle.dumps(twin.latency_ms(query)) == pickle.dumps(subject.latency_ms(query))


def test_a_tree_is_found_from_another_directory(own_tree, monkeypatch):
    monkeypatch.chdir(own_tree.parent)
    stored = pickle.dumps(Estimator("mine", "all_reduce", 8, data=own_tree.name))
    monkeypatch.chdir(own_tree)
    assert pickle.loads(stored).latency_ms("1MiB") == 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_handles_results_and_errors_cross_to_workers(method):
    handle = Estimator("h100_sxm", "all_reduce", 16)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(handle.estimate, 4096).result() == handle.estimate(4096)
        with pytest.raises(InvalidInputError, match="a size must be"):
            pool.submit(handle.latency_ms, -1).result()
