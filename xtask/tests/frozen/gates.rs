use std::fmt::Debug;
use std::str::FromStr;

use ringgauge_gates::{
    Algorithm, Collective, DataType, Error, Fact, Init, LogReader, Operator, PathType, PluginKind,
    Protocol, Release, Setup, Severity, Verdict, check, diff, matrix,
};

const SHARP: [&str; 2] = ["ncclNetPlugin_v8", "ncclCollNetPlugin_v8"];

#[test]
fn a_launcher_checks_a_job() -> Result<(), Error> {
    let release: Release = "2.27.7".parse()?;
    let setup = Setup::new()
        .release(release)
        .conf_files(false)
        .nodes(2)
        .gpus_per_node(8)
        .compute_capability(90)
        .highest_compute_capability(90)
        .nvlink_domain_gpus(None)
        .nics_per_node(8)
        .gpu_path(PathType::Nvl)
        .nic_path(PathType::Pxb)
        .collective(Collective::AllReduce)
        .operator(Operator::Sum)
        .data_type(DataType::Bfloat16)
        .net_name("SHARP".to_owned())
        .plugin_symbols(SHARP.map(String::from).to_vec())
        .fact(Fact::NvSwitch, true)
        .fact(Fact::NetPluginStarts, true)
        .env_file("job.sh", "export NCCL_IB_SL=1\n".as_bytes())?
        .require("CollNetDirect");
    let report = check(&setup)?;
    assert_eq!((report.nccl, report.init, report.extrapolated), (release, Init::Ok, false));
    assert_eq!((report.network.as_deref(), &*report.variables["NCCL_IB_SL"]), (Some("SHARP"), "1"));
    assert!(report.nccl_library.is_none() && report.conf_files.is_empty());
    let plugin = report.plugin(PluginKind::CollNet).unwrap();
    assert_eq!((plugin.path.as_str(), plugin.abi), ("libnccl-net.so", 8));
    assert!(report.net_plugin.is_some() && report.collnet_plugin.is_some());
    let attempt = report.attempts.iter().find(|attempt| attempt.kind == PluginKind::Net).unwrap();
    assert!(attempt.name == "libnccl-net.so" && attempt.path.is_some());
    assert!(report.other_plugins.is_empty() && !report.library_path.contains(&String::new()));
    assert_eq!((attempt.opens, attempt.abi, attempt.collnet_abi), (true, Some(8), Some(8)));

    let direct = &report.algorithms[&Algorithm::CollNetDirect];
    let reason = &direct.reasons()[0];
    assert_eq!((direct.verdict(), reason.rule), (Verdict::No, "collnet.enable.integer"));
    assert!(reason.remedy.contains("NCCL_COLLNET_ENABLE=1") && !reason.message.is_empty());
    assert_eq!(report.protocols[&Protocol::Ll128].verdict(), Verdict::Yes);
    assert!(report.gates().any(|(name, gate)| name == "Ring" && gate.reasons().is_empty()));
    let pair = report.collectives[&Collective::Broadcast][0];
    assert_eq!((pair.algorithm.name(), pair.protocol), ("Ring", Protocol::Ll));
    let stages = &report.stages;
    assert_eq!(
        [stages.collnet_discovered, stages.nvls_support, stages.nvls_channels],
        [Verdict::Unknown; 3]
    );
    assert_eq!(
        [stages.collnet_enabled, stages.collnet_graph, stages.collnet_final],
        [Verdict::No; 3]
    );
    assert_eq!(report.stages.by_capability[&Algorithm::Tree], Verdict::Yes);
    let finding = &report.findings[0];
    assert_eq!((finding.code(), finding.severity()), ("require.unmet", Severity::Error));

    let enabled = check(&setup.variable("NCCL_COLLNET_ENABLE", "1"))?;
    assert_eq!(enabled.algorithms[&Algorithm::CollNetDirect].verdict(), Verdict::Unknown);
    let one_node = Setup::new().release(release).nodes(1);
    let a100 = check(&one_node.clone().or_system(8, 8, Some(80), Some(true))?)?;
    assert_eq!(a100.algorithms[&Algorithm::Nvls].verdict(), Verdict::No);
    assert!(one_node.clone().or_system(8, 8, None, None).is_err());
    assert!(check(&one_node.nodes(0)).is_err() && Setup::USUAL_ROOTS.contains(&"/opt"));
    Ok(())
}

#[test]
fn each_name_parses_to_its_variant() {
    fn parse<T: FromStr<Err = Error> + PartialEq + Debug>(names: &str, variants: &[T]) {
        assert_eq!(Vec::from_iter(names.split(' ').map(|it| it.parse::<T>().unwrap())), variants);
    }
    use {
        Algorithm::*, Collective::*, DataType::*, Operator::*, PathType::*, PluginKind::*,
        Protocol::*,
    };
    parse(
        "Tree Ring CollNetDirect CollNetChain NVLS NVLSTree PAT",
        &[Tree, Ring, CollNetDirect, CollNetChain, Nvls, NvlsTree, Pat],
    );
    parse("LL LL128 Simple", &[Ll, Ll128, Simple]);
    parse(
        "all_reduce AllGather ReduceScatter Broadcast Reduce",
        &[AllReduce, AllGather, ReduceScatter, Broadcast, Reduce],
    );
    parse("sum prod min max avg premulsum", &[Sum, Prod, Min, Max, Avg, PreMulSum]);
    parse("int8 uint8 int32 uint32 int64 uint64", &[Int8, Uint8, Int32, Uint32, Int64, Uint64]);
    parse("float8 half bfloat16 float32 float64", &[Float8, Float16, Bfloat16, Float32, Float64]);
    parse(
        "LOC NVL NVB C2C PIX PXB P2C PXN PHB SYS",
        &[Loc, Nvl, Nvb, C2c, Pix, Pxb, P2c, Pxn, Phb, Sys],
    );
    parse(
        "net collnet tuner profiler env gin rma",
        &[Net, CollNet, Tuner, Profiler, Env, Gin, Rma],
    );
}

#[test]
fn releases_are_compared() -> Result<(), Error> {
    let (old, new): (Release, Release) = ("2.23.4".parse()?, "2.28.9".parse()?);
    assert!(old < new && !new.is_extrapolated() && Release::known().any(|known| known == old));
    assert_eq!(old.abis(PluginKind::Net), [8, 7, 6, 5]);
    assert_eq!(new.accepted_abi(PluginKind::CollNet, &SHARP), Some(8));

    let setup = Setup::new().nodes(4).gpus_per_node(8).variable("NCCL_ALGO", "Tree");
    let upgrade = diff(&setup, old, new)?;
    assert_eq!((upgrade.from, upgrade.to), (old, new));
    let ring = upgrade.changes.iter().find(|change| change.subject == "Ring").unwrap();
    assert!(ring.from == "yes" && ring.to == "no" && ring.why.contains("NCCL_ALGO"));
    assert!(upgrade.defaults.iter().any(|change| change.subject == "NCCL_IB_TC"));
    assert_eq!(upgrade.findings[0].code(), "fallback.none");
    assert!(upgrade.resolved.iter().any(|finding| finding.code() == "fallback.ring"));

    let rows = matrix()?;
    assert!(rows.len() == 28 && rows.iter().all(|row| row.pass && row.observed == row.expected));
    assert_eq!((rows[0].topic, rows[0].case.as_str()), ("net_abi", "v8"));
    Ok(())
}

#[test]
fn a_log_is_explained() -> Result<(), Error> {
    let first = "a:1:1 [0] NCCL INFO NCCL version 2.27.7+cuda12.9\n\
        a:1:1 [0] NCCL INFO NET/Plugin: Loaded net plugin AWS Libfabric (v8)\n\
        a:1:1 [0] NCCL INFO NCCL_ALGO set by environment to Ring\n\
        a:1:1 [0] NCCL INFO Using network IB\n";
    let mut reader = LogReader::new();
    reader.read("a.log", first.as_bytes())?;
    reader.read("b.log", "b:1:1 [0] NCCL INFO Using network Socket\n".as_bytes())?;
    let log = reader.finish()?;
    assert_eq!((log.nccl.as_deref(), log.records, log.processes), (Some("2.27.7+cuda12.9"), 5, 2));
    assert_eq!((log.network.as_deref(), &*log.variables["NCCL_ALGO"]), (Some("IB"), "Ring"));
    let plugin = &log.plugins[0];
    assert_eq!(
        (plugin.kind, &*plugin.name, plugin.abi),
        (PluginKind::Net, "AWS Libfabric", Some(8))
    );
    assert_eq!((log.collnet.verdict(), log.nvls.verdict()), (Verdict::No, Verdict::Unknown));
    assert!(log.nccl_between.is_none());
    assert!(log.ranks.is_none() && log.transports.is_empty() && log.picks.is_empty());
    let (subject, odd) = (&log.disagreements[0].subject, &log.disagreements[0].values[1]);
    assert_eq!((&**subject, &*odd.value, &*odd.hosts[0]), ("network", "Socket", "b"));
    assert_eq!((odd.lines, odd.processes, odd.ranks.len()), (1, 1, 0));
    assert_eq!(log.findings[0].code(), "log.disagreement");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_plugin_is_probed_and_found() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let (source, path) = (folder.path().join("net.c"), folder.path().join("libnccl-net.so"));
    std::fs::write(&source, "int ncclNetPlugin_v8 = 1;").unwrap();
    let mut cc = std::process::Command::new("cc");
    cc.args(["-shared", "-Wl,--no-as-needed", "-o"]).args([&path, &source]);
    assert!(cc.status().unwrap().success());

    let release: Release = "2.27.7".parse()?;
    let setup = Setup::new().release(release).library_dir(folder.path()).look_under(folder.path());
    let probe = ringgauge_gates::probe(&path, &setup)?;
    assert!(probe.opens && probe.findings.is_empty() && !probe.architecture.is_empty());
    let export = &probe.exports[&PluginKind::Net];
    assert_eq!((&export.abis[..], export.accepted_by[&release]), (&[8][..], 8));
    assert!(export.accepted_ranges()[0].starts_with("2.20.3 to "));
    let libc = probe.dependencies.iter().find(|needed| needed.name.starts_with("libc.")).unwrap();
    assert!(libc.path.is_some() && libc.needed_by == probe.path);
    assert_eq!(check(&setup)?.net_plugin.unwrap().path, probe.path);
    Ok(())
}
