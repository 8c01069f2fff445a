"""A program written against release 0.1, and what it pickled. It must pass for good."""

import operator
import os
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ringgauge

STORED = Path(__file__).parents[3] / "fixtures/frozen/0.1/stored"
SNAPSHOT = "aisimulate-0.13.0.dev20261027"
MEASURED_MS = 0.32186000000000003
ROWS, LATENCIES = [(1, 2), (1, 4), (2, 2), (2, 4)], [2.0, 4.0, 4.0, 8.0]


def objects():
    """What objects.pickle holds."""
    handle = ringgauge.Estimator(
        "h100_sxm", "all_reduce", 8, snapshot=SNAPSHOT, nccl_version="2.27.3", dtype="half"
    )
    curve = ringgauge.Curve([2, 4], [1.0, 3.0], power_w=[100, 200], below="constant", above=0.5)
    shared = {
        "power_w": [1, None, 1, 1],
        "best_case_ms": operator.mul,
        "raise_to_best_case": True,
        "tail_points": 1,
        "neighbours": 4,
    }
    sites = ringgauge.Sites(
        keys=ROWS,
        latencies_ms=LATENCIES,
        curve_axis=1,
        square_root_curves=False,
        distance_limit_log2=1.0,
        axis_tolerance=(0, 1.0),
        prefer_coverage=True,
        leave_own_curve=False,
        ties_by_first_seen=True,
        **shared,
    )
    return {
        "handle": handle,
        "estimate": handle.estimate(size="64MiB"),
        "curve": curve,
        "sample": curve.sample(3),
        "grid": ringgauge.Grid(ROWS, LATENCIES, square_root_axes=[0], **shared),
        "sites": sites,
        "error": ringgauge.NoDataError("why"),
    }


@pytest.fixture(params=["made", "stored"])
def held(request):
    if request.param == "made":
        return objects()
    return pickle.loads((STORED / "objects.pickle").read_bytes())


def test_a_handle(held):
    handle = held["handle"]
    assert (handle.system, handle.op, handle.gpus, handle.nodes) == ("h100_sxm", "all_reduce", 8, 1)
    assert (handle.dtype, handle.library, handle.model) == ("half", "nccl", "calibrated")
    assert (handle.mode, handle.fabric, handle.nic_gbps) == (None, None, None)
    assert (handle.data, handle.findings) == (SNAPSHOT, [])
    assert handle.latency_ms(64 << 20) == handle.latency_ms(elements=32 << 20) == MEASURED_MS
    assert handle.latency_ms(np.array([[64 << 20]])).tolist() == [[MEASURED_MS]]
    layer = handle.layer(tokens=64, elements_per_token=1 << 20, sequence_split=2, scale_factor=2)
    assert layer.latency_ms == 2 * MEASURED_MS
    explanation = handle.explain(elements=32 << 20)
    assert explanation["basis"]
    terms = {term["name"]: term["latency_ms"] for term in explanation["terms"]}
    assert sum(terms.values()) == pytest.approx(MEASURED_MS)


def test_results_and_errors(held):
    estimate, sample = held["estimate"], held["sample"]
    kinds = [type(result) for result in (estimate, estimate.source, sample, held["error"])]
    assert kinds == [ringgauge.Estimate, ringgauge.Source, ringgauge.Sample, ringgauge.NoDataError]
    assert (estimate.bytes, estimate.method) == (64 << 20, "measured")
    assert estimate.low_ms < estimate.latency_ms == MEASURED_MS < estimate.high_ms
    assert (estimate.power_w, estimate.energy_mj) == (None, None)
    assert estimate.busbw_gb_per_s == 1.75 * estimate.algbw_gb_per_s
    source = estimate.source
    assert (source.system, source.library, source.borrowed) == ("h100_sxm", "nccl", False)
    assert source.file == "data/h100_sxm/comm/nccl/2.27.3/nccl_perf.parquet"
    assert (sample.latency_ms, sample.power_w, sample.energy_mj) == (2, 150, 300)
    assert (sample.resolution, str(held["error"])) == ("blended", "why")


def test_own_points(held):
    assert held["curve"].latency_ms([0, 3, 6]).tolist() == [1, 2, 4]
    assert held["curve"].sample(4).power_w == 200
    assert held["grid"].latency_ms((1.5, 2)) == pytest.approx((2**0.5 / 2 + 1) ** 2)
    assert held["sites"].latency_ms([(1, 3), (1, 8), (3, 2)]) == pytest.approx([3, 8, 6])
    resolutions = [held["sites"].sample(at).resolution for at in [(1, 2), (1, 8), (3, 2)]]
    assert resolutions == ["exact", "extrapolated", "transferred"]
    with pytest.raises(ringgauge.NoDataError):
        held["sites"].latency_ms((0, 0))


def test_every_other_option_of_an_estimator():
    far = ringgauge.Estimator(
        system="h100_sxm", op="alltoall", gpus=8, nodes=2, fabric="efa", nic_gbps=100
    )
    assert (far.nodes, far.fabric, far.nic_gbps) == (2, "efa", 100)
    key = {"system": "h100_sxm", "op": "all_reduce", "gpus": 8, "snapshot": SNAPSHOT}
    version = {"backend": "vllm", "backend_version": "0.24.0"}
    named = ringgauge.Estimator(**key, **version, mode="silicon", no_reuse=True).estimate(4096)
    listed = ringgauge.Estimator(
        **key, library="custom", tables=[named.source.file], model="aisimulate", reuse=True
    )
    assert listed.latency_ms(4096) == named.latency_ms
    mine = ringgauge.Estimator(
        "mine", "all_reduce", 16, data=STORED / "tree", dtype="fp32", raw=True
    )
    assert mine.estimate(1024).method == "measured"
    assert list(ringgauge.systems(data=STORED / "tree")) == ["mine"]
    assert ringgauge.systems(snapshot=SNAPSHOT)["h100_sxm"]["gpus_per_node"] == 8


def test_every_option_of_the_gates_check(tmp_path):
    (tmp_path / "job.env").write_text("NCCL_ALGO=Tree")
    facts = """nvswitch multicast multicast_api multicast_binds infiniband net_plugin_starts
        net_offload collnet_starts collnet_devices collnet_graph collnet_connects collnet_reduces
        uneven_collnet_devices shared_gpu unshared_split"""
    report = ringgauge.check_gates(
        nccl="2.27.7",
        system="mine",
        data=STORED / "tree",
        snapshot=None,
        nodes=2,
        gpus_per_node=8,
        cc=[90],
        nvlink_domain=8,
        nics=8,
        gpu_path="NVL",
        nic_path="PIX",
        net_name="IB",
        plugin_symbols=[],
        env_file=tmp_path / "job.env",
        library_path=tmp_path,
        look_under=tmp_path,
        collective="AllReduce",
        redop="sum",
        dtype="int8",
        clean_env=True,
        **dict.fromkeys(facts.split(), False),
    )
    assert [report["algorithms"][name]["verdict"] for name in ("Tree", "Ring")] == ["yes", "no"]


def test_the_checks():
    report = ringgauge.check_gates(
        nccl="2.27.7", system="a100_sxm", nodes=1, clean_env=True, env={}, require=["NVLS"]
    )
    assert report["algorithms"]["NVLS"]["verdict"] == "no"
    assert "error" in [finding["severity"] for finding in report["findings"]]
    with mock.patch.dict(os.environ, clear=True):
        summary = ringgauge.validate_cuda_graph_blocks(
            named_modules=[("a", 1)], requested_blocks="int,str", device_type="cuda"
        )
        assert os.environ["TORCHINDUCTOR_CUDAGRAPHS"] == "1"
    assert (summary["inductor_active"], summary["requested"]) == (True, ["int", "str"])
    assert (summary["found"], summary["missing"]) == ({"int": 1}, ["str"])
    assert summary["message"]


def test_refusals():
    with pytest.raises(ringgauge.InvalidInputError):
        ringgauge.Estimator("?", "all_reduce", 8)
    with pytest.raises(ringgauge.BadFileError):
        ringgauge.systems(data="?")
    with pytest.raises(ringgauge.NoDataError):
        ringgauge.Curve([2], [1], below="refuse", above="hold_efficiency").latency_ms(1)
    assert issubclass(ringgauge.InternalError, ringgauge.Error)
    assert ringgauge.__version__.count(".") >= 2
