//! Whether an override can reach the machine code. If none does, an A/B pair measures noise.

use std::collections::BTreeMap;

use ringgauge_findings::Finding;

use super::Override;
use super::plan::Plan;
use crate::logic::{Logic, Solution};
use crate::registry::Registry;
use crate::value::Value;
use crate::yaml::Node;

/// The solution's parameters that decide whether others apply.
const SWITCHES: [&str; 8] = [
    "CustomKernelName",
    "CustomKernel",
    "StreamK",
    "TileProcessingStrategy",
    "EnableMatrixInstruction",
    "StaggerU",
    "GlobalSplitU",
    "NonTemporal",
];

/// Parameters that the registry lists, but that the loader fills in.
const ALWAYS_DERIVED: [&str; 3] = ["ISA", "MacroTile", "Sparse"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Futility {
    /// The solution has that value already.
    Unchanged,
    Derived,
    /// Neither the registry nor the solution knows the name.
    Unknown,
    /// With the reason.
    Inapplicable(&'static str),
}

pub(super) struct Effects<'a> {
    overrides: &'a [Override],
    registry: &'a Registry,
    problem: Option<Node<'a>>,
    /// The overrides' names, then the switches.
    keys: Vec<&'a str>,
    inherited: Vec<Option<Node<'a>>>,
}

impl<'a> Effects<'a> {
    pub(super) fn new(logic: &'a Logic, overrides: &'a [Override], registry: &'a Registry) -> Self {
        let keys: Vec<_> =
            overrides.iter().map(|(name, _)| name.as_str()).chain(SWITCHES).collect();
        let inherited = keys.iter().map(|key| logic.default_solution()?.get(key)).collect();
        Self { overrides, registry, problem: logic.field("ProblemType"), keys, inherited }
    }

    pub(super) fn futility(&self, solution: Solution<'a>) -> Vec<Option<Futility>> {
        let mut stated = self.inherited.clone();
        solution.node.pick(&self.keys, &mut stated);
        let before = |place: usize| {
            let default = || self.registry.solution_default(self.keys[place]).cloned();
            stated[place].map(Node::loaded).or_else(default)
        };
        let after = |key: &str| {
            let place = self.keys.iter().position(|known| *known == key)?;
            self.overrides.get(place).map(|(_, value)| value.clone()).or_else(|| before(place))
        };
        let judge = |(place, (name, value)): (usize, &Override)| {
            // A file's DefaultSolution lists the parameters of the Tensile that wrote it.
            let is_parameter =
                self.registry.rule(name).is_some() || self.inherited[place].is_some();
            if before(place).is_some_and(|old| old.loosely_equals(value)) {
                Some(Futility::Unchanged)
            } else if !is_parameter && stated[place].is_none() {
                Some(Futility::Unknown)
            } else if !is_parameter || ALWAYS_DERIVED.contains(&name.as_str()) {
                Some(Futility::Derived)
            } else {
                self.obstacle(name, &after).map(Futility::Inapplicable)
            }
        };
        self.overrides.iter().enumerate().map(judge).collect()
    }

    /// Why `name` does not apply, given the patched solution's `value`s.
    fn obstacle(&self, name: &str, value: &dyn Fn(&str) -> Option<Value>) -> Option<&'static str> {
        let is_on =
            |key| value(key).is_some_and(|value| value.is_truthy() && value != Value::text("None"));
        let lacks = |key| {
            !self
                .problem
                .and_then(|problem| problem.get(key))
                .is_some_and(|node| node.loaded().is_truthy())
        };
        let is_generated = |kernel: Value| match kernel {
            Value::Map(entries) => {
                entries.iter().any(|(key, value)| key == "generated" && value.is_truthy())
            }
            _ => false,
        };
        let is_custom = is_on("CustomKernelName")
            || (is_on("CustomKernel") && !value("CustomKernel").is_some_and(is_generated));
        let needs_stream_k = (name.contains("StreamK") && name != "StreamK")
            || name.contains("Persistent")
            || matches!(name, "WorkAssignment" | "WorkQueueStealing");
        let extends = |stem: &str| name.starts_with(stem) && name != stem;
        let has_instruction = is_on("EnableMatrixInstruction");
        let reason = match name {
            _ if is_custom && !name.starts_with("CustomKernel") => {
                "a custom kernel takes its parameters from its own source"
            }
            _ if needs_stream_k && !is_on("StreamK") && !is_on("TileProcessingStrategy") => {
                "StreamK is off"
            }
            _ if extends("StaggerU") && !is_on("StaggerU") => "StaggerU is 0",
            _ if extends("GlobalSplitU") && !is_on("GlobalSplitU") => "GlobalSplitU is 0",
            _ if name.ends_with("Metadata") && lacks("Sparse") => "the problem is not sparse",
            _ if name.ends_with("MXSA") && lacks("MXBlockA") => "A has no MX scales",
            _ if name.ends_with("MXSB") && lacks("MXBlockB") => "B has no MX scales",
            _ if name.starts_with("Activation") && lacks("Activation") => {
                "the problem has no activation"
            }
            "NonTemporalE" | "NonVolatileE" | "TemporalHintE" if lacks("UseE") => {
                "the problem has no E tensor"
            }
            "NonTemporalA" | "NonTemporalB" | "NonTemporalC" | "NonTemporalD"
                if value("NonTemporal").is_some_and(|all| all != Value::Int(-1)) =>
            {
                "NonTemporal overrides it"
            }
            "MIArchVgpr" | "SourceSwap" if !has_instruction => "there is no matrix instruction",
            "ThreadTile" if has_instruction => "the matrix instruction decides the tile",
            _ => return None,
        };
        Some(reason)
    }
}

pub(super) fn warnings(plan: &Plan, overrides: &[Override]) -> Vec<Finding> {
    let applied = || plan.targets().filter(|target| target.failure.is_none());
    let mut counts = BTreeMap::new();
    for target in applied() {
        for ((name, _), futility) in overrides.iter().zip(&target.futility) {
            futility.iter().for_each(|futility| *counts.entry((name, *futility)).or_insert(0) += 1);
        }
    }
    let total = applied().count();
    let warning = |((name, futility), count): ((&String, Futility), usize)| {
        let (code, why) = match futility {
            Futility::Unchanged => return None,
            Futility::Derived => (
                "tensile.derived_key",
                "it is no tuning parameter, and Tensile derives such keys anew on loading",
            ),
            Futility::Unknown => (
                "tensile.unknown_key",
                "the registry does not know it, and a Tensile that does not either will ignore it",
            ),
            Futility::Inapplicable(reason) => ("tensile.inapplicable", reason),
        };
        let message =
            format!("{name} may have no effect in {count} of {total} patched solution(s): {why}");
        Some(Finding::warning(
            code,
            message,
            "Compare the two libraries' kernel names before trusting a timing.",
        ))
    };
    let mut warnings: Vec<_> = counts.into_iter().filter_map(warning).collect();
    let identical = |why: &str, remedy: &str| {
        Finding::warning(
            "tensile.identical_pair",
            format!("the patched library will be identical to the baseline: {why}"),
            remedy,
        )
    };
    let has_effect = |futility: &Option<Futility>| *futility != Some(Futility::Unchanged);
    if total == 0 {
        warnings
            .push(identical("no solution matches --where", "Try the filter with list-solutions."));
    } else if !applied().any(|target| target.futility.iter().any(has_effect)) {
        warnings.push(identical(
            "every patched solution has those values already",
            "Set another value.",
        ));
    }
    warnings
}
