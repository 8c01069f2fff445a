//! Public reports, each with the answer that would have helped.

use ringgauge_gates::{Algorithm, Collective, DataType, Init, Operator, PluginKind, Verdict, diff};

use crate::support::*;

/// NVIDIA/nccl 1292
#[test]
fn a_library_without_an_accepted_symbol_is_named_and_is_no_failure() {
    let dir = tempfile::tempdir().unwrap();
    let path = library(&dir.path().join("libnccl-net.so"), "ncclNetPlugin_v4", "", &[]);
    let report = checked(release("2.20.3").library_dir(dir.path()));
    let words =
        [path.to_str().unwrap(), "ncclNetPlugin_v4", "8 7 6 5", "still runs", "without SHARP"];
    assert_says(&report.findings, "plugin.no_accepted_symbol", &words);
    assert_eq!((report.net_plugin, report.init), (None, Init::Ok));
    let log = explained(
        "NCCL INFO NET/Plugin: Failed to find ncclNetPlugin_v8 symbol.
         NCCL INFO NET/Plugin: Failed to find ncclNetPlugin symbol (>= v5). ncclNetPlugin symbols",
    );
    assert_says(&log.findings, "plugin.no_accepted_symbol", &["warning", "still runs"]);
}

/// NVIDIA/nccl 1732
#[test]
fn a_path_is_mangled_on_2_27_3() {
    let value = "./libnccl_example_profiler_plugin.so";
    let mangled = "libnccl-profiler-./libnccl_example_profiler_plugin.so.so";
    let report = checked(release("2.27.3").variable("NCCL_PROFILER_PLUGIN", value));
    let words = [mangled, "=libnccl_example_profiler_plugin.so", "LD_LIBRARY_PATH", "2.27.5"];
    assert_says(&report.findings, "resolve.any.shape_decides", &words);
    let log = explained(&format!("I PROFILER/Plugin: Could not find: {mangled}. "));
    assert_says(&log.findings, "plugin.name_mangled", &[mangled, "2.27.5"]);
}

/// NVIDIA/nccl 1304
#[test]
fn the_ring_fallback_ignores_the_protocol() {
    let report =
        checked(h100("2.21", 128).variable("NCCL_ALGO", "Tree").variable("NCCL_PROTO", "Simple"));
    assert_eq!(report.collectives[&Collective::Broadcast][0].to_string(), "Ring/LL");
    let words = ["Broadcast", "Ring/LL", "From 2.24 the same settings fail"];
    assert_says(&report.findings, "fallback.ring_ignores_proto", &words);
}

/// vllm-project/vllm 58179
#[test]
fn unnamed_collectives_are_emptied_on_2_31() {
    let with = |nccl, algo| {
        checked(h100(nccl, 1).variable("NCCL_ALGO", algo).variable("NCCL_PROTO", "Simple"))
    };
    assert!(!has(&with("2.30", "allreduce:tree").findings, "fallback.none"));
    let broken = with("2.31", "allreduce:tree");
    assert!(broken.collectives[&Collective::Broadcast].is_empty());
    assert_says(
        &broken.findings,
        "fallback.none",
        &["error", "AllGather", "ring,tree;allreduce:tree"],
    );
    assert!(!has(&with("2.31", "ring,tree;allreduce:tree").findings, "fallback.none"));
    assert_says(
        &with("2.32", "allreduce:tree").findings,
        "grammar.unnamed_collectives_emptied",
        &["unknown"],
    );
}

/// NVIDIA/nccl 1670
#[test]
fn nvls_reduce_scatter_depends_on_the_operator() {
    let setup = h100("2.26.2", 1).variable("NCCL_ALGO", "nvls").data_type(DataType::Float32);
    let setup = setup.collective(Collective::ReduceScatter);
    assert_says(
        &checked(setup.clone()).findings,
        "nvls.op_type",
        &["warning", "sum is eligible", "average", "--redop"],
    );
    assert!(!has(&checked(setup.clone().operator(Operator::Sum)).findings, "fallback.none"));
    let average = checked(setup.operator(Operator::Avg));
    assert_says(&average.findings, "fallback.none", &["average", "invalid usage"]);
    let log = explained(
        "W Error : no algorithm/protocol available for function ReduceScatter with datatype ncclFloat32. NCCL_ALGO was set to nvls.",
    );
    assert_says(&log.findings, "log.no_algorithm", &["Which operator", "sum is eligible"]);
    assert_eq!(log.nccl_between.unwrap(), ["2.24.3", "2.29.7"]);
}

/// NVIDIA/nccl-tests 228
#[test]
fn an_a100_has_no_nvls_and_p2p_is_the_cause() {
    let report =
        checked(h100("2.21.5", 2).compute_capability(80).variable("NCCL_P2P_LEVEL", "LOC"));
    let nvls = &report.algorithms[&Algorithm::Nvls];
    assert_eq!(nvls.verdict(), Verdict::No);
    assert!(nvls.reasons().iter().any(|reason| reason.remedy.contains("impossible")));
    assert_says(&report.findings, "env.p2p_off", &["NCCL_P2P_LEVEL=LOC"]);
    let log = explained(
        "I NCCL_P2P_LEVEL set by environment to LOC
         I NVLS multicast support is not available on dev 0",
    );
    assert_eq!(log.nvls.verdict(), Verdict::No);
    assert_says(&log.findings, "env.p2p_off", &["SHM"]);
}

/// NVIDIA/nccl 1259
#[test]
fn nvlstree_on_one_node_is_ignored() {
    let words = ["is ignored", "Ring and Tree", "On a single node the name is NVLS"];
    let report = checked(h100("2.20.5", 1).variable("NCCL_ALGO", "NVLSTree"));
    assert_says(&report.findings, "fallback.collnet_only", &words);
    let log = explained(
        "NCCL version 2.20.5+cuda12.4
         I comm 0x1 rank 0 nRanks 8 nNodes 1 localRanks 8 localRank 0 MNNVL 0
         I NCCL_ALGO set by environment to NVLSTree
         I 24 coll channels, 0 collnet channels, 16 nvls channels, 32 p2p channels, 32 p2p channels per peer",
    );
    assert_says(&log.findings, "log.override", &words);
    assert_eq!(log.nvls.verdict(), Verdict::Unknown);
}

/// NVIDIA/nccl 2077
#[test]
fn a_failed_bind_is_fatal_again_from_2_29() {
    let setup = h100("2.29.7", 1).gpus_per_node(2);
    let upgrade = diff(&setup, "2.28.9".parse().unwrap(), "2.29.7".parse().unwrap()).unwrap();
    assert_says(
        &upgrade.findings,
        "nvls.bind.fatal_new",
        &["init fails", "2.28", "NCCL_NVLS_ENABLE=0"],
    );
    assert!(has(&upgrade.resolved, "nvls.bind.soft"));
    for (nccl, severity) in [("2.29.7", "error"), ("2.28.9", "warning")] {
        let log = explained(&format!(
            "I NCCL version {nccl}+cuda12.9\nW Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2"
        ));
        assert_says(
            &log.findings,
            "nvls.bind_failed",
            &[severity, "from 2.29", "NCCL_NVLS_ENABLE=0"],
        );
    }
}

/// NVIDIA-NeMo/RL 1973
#[test]
fn a_plugin_outside_the_search_path_is_spotted_with_its_dependencies() {
    let opt = tempfile::tempdir().unwrap();
    let at = |path: &str| opt.path().join(path).display().to_string();
    let fabric = library(
        at("amazon/efa/lib/libfabric-test.so.1").as_ref(),
        "",
        IS_HELPER,
        &["-Wl,-soname,libfabric-test.so.1"],
    );
    library(
        at("amazon/ofi-nccl/lib/libnccl-net.so").as_ref(),
        "ncclNetPlugin_v8",
        CALLS_HELPER,
        &[fabric.to_str().unwrap()],
    );
    let searched = at("cuda/compat/lib");
    let setup = release("2.27.7").look_under(opt.path());
    let report = checked(setup.clone().variable("LD_LIBRARY_PATH", &searched));
    assert_says(&report.findings, "plugin.none", &[&searched]);
    let dirs = [at("amazon/ofi-nccl/lib"), at("amazon/efa/lib")];
    let [plugin_dir, fabric_dir] = dirs.each_ref().map(|dir| format!("Add {dir} to"));
    assert_says(&report.findings, "plugin.not_tried", &[&plugin_dir, &fabric_dir]);
    assert!(checked(setup.variable("LD_LIBRARY_PATH", dirs.join(":"))).net_plugin.is_some());
}

/// aws/aws-ofi-nccl 472
#[test]
fn a_tuner_in_another_library_needs_its_name() {
    let dir = tempfile::tempdir().unwrap();
    let net = library(&dir.path().join("libnccl-net.so"), "ncclNetPlugin_v8", "", &[]);
    let tuner = library(&dir.path().join("libnccl-ofi-tuner.so"), "ncclTunerPlugin_v2", "", &[]);
    let setup = release("2.22.3").library_dir(dir.path());
    let words: [&str; 2] =
        [&format!("probed {}", net.display()), &format!("NCCL_TUNER_PLUGIN={}", tuner.display())];
    assert_says(&checked(setup.clone()).findings, "plugin.not_tried", &words);
    let fixed = checked(setup.variable("NCCL_TUNER_PLUGIN", "libnccl-ofi-tuner.so"));
    assert_eq!(fixed.plugin(PluginKind::Tuner).unwrap().path, tuner.to_str().unwrap());
}

/// Mellanox/nccl-rdma-sharp-plugins 151
#[test]
fn sharp_is_eligible_subject_to_the_fabric_and_the_log_names_the_failure() {
    let chain = &checked(with_sharp(h100("2.21.5", 2))).algorithms[&Algorithm::CollNetChain];
    assert_eq!(chain.verdict(), Verdict::Unknown);
    assert!(
        chain.reasons().iter().any(|it| it.message.starts_with("eligible subject to the fabric"))
    );
    let log = explained(
        "I CollNet 06/0 : 6 [receive] via COLLNET/SHARP/6/GDRDMA
         [n1:0:7 - comm.c:374] ERROR Failed to lock SAT tree(ID:0x40 ret:0x4)
         W SHARP group create: Streaming Tree lock failed (-18)",
    );
    assert_eq!(log.collnet.verdict(), Verdict::No);
    assert_says(&log.findings, "collnet.group_failure", &["Streaming Tree lock failed"]);
    assert!(has(&log.findings, "collnet.tree_lock"));
}

/// NVIDIA/nccl 1219
#[test]
fn a_bad_port_and_an_old_name_are_both_reported() {
    let with = |nccl| checked(with_sharp(h100(nccl, 2)).variable("NCCL_ALGO", "CollNet"));
    assert_says(&with("2.23.4").findings, "grammar.flat", &["ignored up to 2.23", "CollNetDirect"]);
    assert_says(&with("2.24.3").findings, "grammar.per_collective", &["error", "fatal from 2.24"]);
    let log = explained(
        "I NCCL_ALGO set by environment to CollNet
         [n1:1:7 unique id 12] ERROR collect_ports_data: device mlx5_0 port 1 is not valid (port is used by SM)",
    );
    assert_says(&log.findings, "collnet.port_used_by_sm", &["subnet manager"]);
    assert_says(&log.findings, "grammar.flat", &["ignored up to 2.23 and fatal from 2.24"]);
}

/// NVIDIA/nccl 1709
#[test]
fn no_cause_is_invented_for_a_missing_algorithm() {
    let setup =
        with_sharp(h100("2.26.2", 32)).collective(Collective::AllGather).data_type(DataType::Int8);
    assert_eq!(checked(setup).algorithms[&Algorithm::Ring].verdict(), Verdict::Yes);
    let log = explained(
        "W Error : no algorithm/protocol available for function AllGather with datatype ncclInt8.",
    );
    assert_says(
        &log.findings,
        "log.no_algorithm",
        &["Ring should be eligible", "do not explain", "size", "TUNING"],
    );
}
