use serde_json::json;

use crate::harness::{Ran, ringgauge, run, run_with_stdin};

const H100: &str = "--clean-env --look-under= --gpus-per-node 8 --cc 9.0 --nvswitch yes";

fn gates(words: &str) -> Ran {
    run(&mut ringgauge(&format!("gates {words}")))
}

#[test]
fn check_reports_the_promised_fields() {
    let plugin = "--plugin-symbols ncclNetPlugin_v8,ncclCollNetPlugin_v7";
    let ran = gates(&format!(
        "check --nccl 2.24.3 --nodes 4 {H100} {plugin} --env NCCL_ALGO=Tree --json"
    ));
    let report = ran.json();
    assert_eq!(report["net_plugin"], json!({"path": "libnccl-net.so", "abi": 8}));
    assert_eq!(report["collnet_plugin"]["abi"], 7);
    assert_eq!(report["algorithms"]["Ring"]["verdict"], "no");
    assert_eq!(report["collectives"]["AllReduce"], json!(["Tree/LL", "Tree/LL128", "Tree/Simple"]));
    assert_eq!(report["collectives"]["Broadcast"], json!([]));
    assert_eq!(
        (&report["init"], &report["findings"][0]["code"]),
        (&json!("ok"), &json!("fallback.none"))
    );
    assert_eq!(ran.status, 1);
}

#[test]
fn a_system_gives_the_hardware_and_flags_beat_it() {
    let check = |words: &str| gates(&format!("check --nccl 2.27.7 --json {words}")).json();
    let named = |words: &str| check(&format!("--clean-env --look-under= --system {words}"));
    assert_eq!(named("h100_sxm --nodes 4"), check(&format!("{H100} --nodes 4")));
    for (words, verdict) in [
        ("h100_sxm --nodes 1", "unknown"),
        ("h100_sxm --nodes 1 --gpus-per-node 2", "no"),
        ("h100_pcie --nodes 1", "no"),
        ("a100_sxm --nodes 1", "no"),
        ("gb200 --nodes 18", "unknown"),
        ("gb200 --nodes 36", "no"),
    ] {
        assert_eq!(named(words)["algorithms"]["NVLS"]["verdict"], verdict, "{words}");
    }
}

#[test]
fn require_sets_the_exit_status() {
    for (names, status) in [("nvls,LL128", 0), ("NVLS,CollNetDirect", 1), ("SHARP", 2)] {
        let ran = gates(&format!("check --nccl 2.27.7 --nodes 1 {H100} --require {names}"));
        assert_eq!(ran.status, status, "{ran:?}");
    }
}

#[test]
fn each_flag_that_a_reason_asks_for_exists() {
    let help = gates("check --help").stdout;
    let sharp =
        "--plugin-symbols ncclNetPlugin_v8,ncclCollNetPlugin_v8 --env NCCL_COLLNET_ENABLE=1";
    let text = gates(&format!("check --nccl 2.30.7 --clean-env --env NCCL_NET=x {sharp}")).stdout;
    let flags: Vec<_> = text.split([' ', '.', ',']).filter(|word| word.starts_with("--")).collect();
    assert!(flags.len() > 20, "{text}");
    assert!(flags.iter().all(|flag| help.contains(&format!("{flag} <"))), "{flags:?}");
}

#[test]
fn flags_beat_the_env_file_which_beats_the_process() {
    let mut command = ringgauge("gates check --nccl 2.27.7 --env-file - --env NCCL_IB_TC=3 --json");
    command.env_clear().envs([("NCCL_IB_SL", "1"), ("NCCL_IB_PKEY", "1"), ("NCCL_IB_TC", "1")]);
    let variables =
        &run_with_stdin(&mut command, "NCCL_IB_PKEY=2\nNCCL_IB_TC=2").json()["variables"];
    assert_eq!(["SL", "PKEY", "TC"].map(|it| &variables[format!("NCCL_IB_{it}")]), ["1", "2", "3"]);
    assert_eq!(run(command.arg("--clean-env")).json()["variables"].get("NCCL_IB_SL"), None);
}

#[test]
fn diff_says_what_an_upgrade_breaks() {
    let ran =
        gates(&format!("diff --from 2.23.4 --to 2.28.9 --nodes 4 {H100} --env NCCL_ALGO=Tree"));
    assert_eq!(ran.status, 1);
    assert!(
        ran.stdout.contains("Broadcast       Ring/LL Ring/LL128 Ring/Simple -> none"),
        "{ran:?}"
    );
    assert!(ran.stdout.contains("NCCL_CUMEM_HOST_ENABLE     0  -1"), "{ran:?}");
    let same = gates(&format!("diff --from 2.27.6 --to 2.27.7 --nodes 4 {H100} --json"));
    assert_eq!((same.status, &same.json()["changes"]), (0, &json!([])));
}

#[test]
fn matrix_writes_its_rows_into_a_new_folder() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("new/m.csv");
    assert_eq!(run(ringgauge("gates matrix --output").arg(&path)).stdout, "rows=28 pass=28\n");
    let csv = std::fs::read_to_string(path).unwrap();
    assert!(csv.starts_with("topic,case,expected,observed,pass\r\nnet_abi,v8,8,8,1\r\n"));
    assert_eq!(csv.lines().count(), 29);
}

#[test]
fn explain_reads_standard_input() {
    let log = "0: a:1:1 [0] NCCL INFO Using network IB\n";
    let ran = run_with_stdin(&mut ringgauge("gates explain - --json"), log);
    assert_eq!((ran.status, &ran.json()["network"]), (0, &json!("IB")));
}

#[test]
fn bad_input_could_not_run() {
    for (words, cause) in [
        ("probe Cargo.toml", "Cargo.toml is not an ELF"),
        ("explain Cargo.toml", "no NCCL lines"),
        ("check --nccl 2.27.7 --system h100_smx", "h100_sxm"),
        ("check --nccl 2.27.7 --system b60", "compute capability"),
        ("matrix --output -", "--output takes a file"),
        ("check --nccl 2.12.7", "older than 2.17"),
        ("check --nccl 2.27.7 --env ALGO", "NAME=VALUE"),
        ("check --nccl 2.27.7 --op all_reduce --redop mean", "use one of sum"),
    ] {
        let ran = gates(words);
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{ran:?}");
    }
}
