//! Which findings another release brings, and which it ends.

use ringgauge_gates::{Finding, Setup, diff};

use crate::support::*;

/// The codes of the new findings and of the resolved ones.
fn moved(setup: &Setup, from: &str, to: &str) -> [String; 2] {
    let upgrade = diff(setup, from.parse().unwrap(), to.parse().unwrap()).unwrap();
    let codes =
        |findings: Vec<Finding>| Vec::from_iter(findings.iter().map(Finding::code)).join(" ");
    [upgrade.findings, upgrade.resolved].map(codes)
}

#[test]
fn a_finding_that_is_only_reworded_is_neither_new_nor_resolved() {
    let setup = Setup::new().nodes(1).gpus_per_node(2).compute_capability(80).require("NVLS");
    let setup = setup.plugin_symbols(vec!["ncclNetPlugin_v3".to_owned()]);
    for nccl in ["2.18.5", "2.30.7"] {
        let findings = checked(setup.clone().release(nccl.parse().unwrap())).findings;
        assert!(has(&findings, "require.unmet") && has(&findings, "plugin.no_accepted_symbol"));
    }
    assert_eq!(moved(&setup, "2.18.5", "2.30.7"), ["", ""]);
}

#[test]
fn the_same_code_about_another_subject_is_new() {
    let setup = Setup::new().nodes(4).gpus_per_node(1).compute_capability(80);
    let required = setup.clone().variable("NCCL_ALGO", "Tree,PAT").require("PAT").require("Ring");
    let [new, resolved] = moved(&required.variable("NCCL_PROTO", "Simple"), "2.22.3", "2.25.1");
    assert!(
        new.contains("require.unmet") && resolved.contains("require.unmet"),
        "{new}/{resolved}"
    );

    // The failure spreads from AllReduce to the collectives that PAT served.
    let no_pat = setup.compute_capability(50).variable("NCCL_ALGO", "PAT");
    assert_eq!(moved(&no_pat, "2.25.1", "2.26.2"), ["fallback.none", "pat.no_scaling"]);
}
