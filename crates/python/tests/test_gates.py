import pytest

from ringgauge import BadFileError, InvalidInputError, check_gates

JOB = {"nccl": "2.27.7", "nodes": 4, "gpus_per_node": 8, "cc": 90, "clean_env": True}
SHARP = "ncclNetPlugin_v10,ncclCollNetPlugin_v10"


def codes(report):
    return [finding["code"] for finding in report["findings"]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cc": 80, "require": "NVLS,Ring"},
        {"nics": 4, "gpu_path": "PHB", "nic_path": "SYS", "nvlink_domain": 8},
        {"collective": "AllReduce", "redop": "prod", "dtype": "int8"},
        {"plugin_symbols": SHARP, "net_name": "IBext"},
    ],
)
def test_the_report_is_the_commands(command, tmp_path, options):
    options = {**JOB, "look_under": tmp_path, "library_path": f"{tmp_path}:/absent", **options}
    expected = command.json(["gates", "check"], **options)
    del expected["schema_version"]
    assert check_gates(**options) == expected


@pytest.mark.parametrize("given", [{}, {"gpus_per_node": 2, "cc": 80}, {"nvlink_domain": 8}])
@pytest.mark.parametrize("system", ["h100_sxm", "gb200", "l40s"])
def test_a_system_fills_in_the_hardware_as_for_the_command(command, tmp_path, system, given):
    job = {"nccl": "2.27.7", "system": system, "nodes": 4, "look_under": tmp_path, **given}
    assert {"schema_version": 1, **check_gates(**job)} == command.json(["gates", "check"], **job)


def test_every_flag_of_the_command_is_a_keyword(command):
    with pytest.raises(InvalidInputError, match="unknown option") as refusal:
        check_gates(nonsense=1)
    keywords = set(str(refusal.value).split("the choices are ")[1].split(", "))
    assert keywords == command.flags(["gates", "check"])


def test_each_fact_means_what_its_flag_means(command, tmp_path):
    words = ["gates", "check", "--env", "NCCL_COLLNET_ENABLE=1"]
    usage = command.run(words, help=True).splitlines()
    facts = [line.split()[0][2:].replace("-", "_") for line in usage if "<yes|no>" in line]
    assert "nvswitch" in facts
    job = {**JOB, "plugin_symbols": SHARP, "look_under": tmp_path}
    for fact in facts:
        for holds, text in ((True, "yes"), (False, "no")):
            ours = check_gates(**job, env={"NCCL_COLLNET_ENABLE": 1}, **{fact: holds})
            assert {"schema_version": 1, **ours} == command.json(words, **job, **{fact: text})


def test_an_unmet_requirement_is_a_finding():
    report = check_gates(**{**JOB, "cc": [80, 90]}, require=["NVLSTree"], look_under=[])
    assert report["algorithms"]["NVLSTree"]["verdict"] == "no"
    assert "require.unmet" in codes(report)


def test_env_beats_the_file_which_beats_the_process(monkeypatch, tmp_path):
    for name in ("NCCL_ALGO", "NCCL_PROTO", "NCCL_DEBUG"):
        monkeypatch.setenv(name, "process")
    file = tmp_path / "job.env"
    file.write_text("NCCL_ALGO=Tree\r\nNCCL_PROTO=LL\r\n", encoding="utf-16")
    job = {"nccl": "2.27.7", "env_file": file, "env": {"NCCL_ALGO": "Ring"}, "look_under": []}
    expected = {"NCCL_ALGO": "Ring", "NCCL_PROTO": "LL"}
    assert check_gates(**job, clean_env=True)["variables"] == expected
    assert check_gates(**job)["variables"].items() >= {**expected, "NCCL_DEBUG": "process"}.items()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"nccl": "new"}, InvalidInputError, "nccl: "),
        ({"nodes": 0}, InvalidInputError, "number of nodes"),
        ({"cc": -1}, InvalidInputError, "cc: -1 is out of range"),
        ({"cc": (9, 0)}, InvalidInputError, "90 for 9.0"),
        ({"nvswich": True}, InvalidInputError, "`nvswitch`"),
        ({"require": "Rink"}, InvalidInputError, "Ring"),
        ({"nvswitch": "no"}, TypeError, "nvswitch: "),
        ({"env_file": "absent.env"}, BadFileError, "absent.env"),
    ],
)
def test_bad_options_name_their_cause(options, error, words):
    with pytest.raises(error, match=words):
        check_gates(**{**JOB, "look_under": [], **options})
