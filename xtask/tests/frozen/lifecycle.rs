use std::fs;
use std::io::Write;
use std::time::Duration;

use ringgauge_lifecycle::{
    Backend, Benchmark, Comparison, Error, Launcher, Options, Plan, Report, Run, SavedRun, Scale,
    Severity, Test,
};
use serde_json::Value;

use crate::fixture;

#[test]
fn a_sweep_is_planned() -> Result<(), Error> {
    let halving: Scale = "factor-2".parse()?;
    let options = Options::new(Test::Grow)
        .backend(Backend::Nccl)
        .sweep(halving)
        .sweep_begin(8)
        .sweep_end(2)
        .resize("step-1".parse()?)
        .iterations(3)
        .warmup(1)
        .work_iterations(1)
        .flush_interval(4)
        .root_every(2)
        .share(false)
        .abort(false)
        .all_timers(true)
        .verbose(true);
    let plan = Plan::new(&options, 8)?;
    assert!(plan.sizes() == [8, 4, 2] && plan.findings().is_empty());
    assert!(plan.to_string().contains("ncclCommGrow"));
    let calls = serde_json::to_value(plan.calls()?).unwrap();
    assert!(calls["ranks"][7].as_array().unwrap().iter().any(|call| call["fn"] == "ncclCommGrow"));

    for test in [Test::Init, Test::Split, Test::Shrink] {
        assert_eq!(Plan::new(&Options::new(test), 4)?.sizes()[0], 4);
    }
    assert!(Plan::new(&options.iterations(0), 8).is_err());
    assert_eq!("mpi".parse::<Backend>()?, Backend::Mpi);
    Ok(())
}

#[test]
fn a_released_report_is_compared_with_a_slower_one() -> Result<(), Error> {
    let text = fs::read_to_string(fixture("frozen/0.1/stored/lifecycle.json")).unwrap();
    let mut slower: Value = serde_json::from_str(&text).unwrap();
    for series in slower["series"].as_array_mut().unwrap() {
        for round in series["rounds"].as_array_mut().unwrap() {
            round["ns"] = vec![10_000_000_000_u64; 2].into();
        }
    }
    let before = SavedRun::read("before", text.as_bytes())?;
    let after = SavedRun::read("after", slower.to_string().as_bytes())?;
    assert!(Comparison::new(&before, &before, 10.0)?.findings().is_empty());
    let comparison = Comparison::new(&before, &after, 10.0)?;
    let finding = &comparison.findings()[0];
    assert_eq!((finding.code(), finding.severity()), ("lifecycle.regression", Severity::Error));
    assert!(comparison.to_string().contains("ncclCommSplit"));
    assert_eq!(serde_json::to_value(&comparison).unwrap()["threshold_pct"], 10.0);
    let repeats = [before, SavedRun::read("again", text.as_bytes())?];
    let comparison = Comparison::of_repeats(&repeats, &[after], 10.0)?;
    assert_eq!(comparison.findings()[0].code(), "lifecycle.regression");
    Ok(())
}

/// What follows a run needs a GPU, so here it has only to build.
fn keep(run: Run, out: impl Write) -> Result<(), Error> {
    let report: Option<&Report> = run.report();
    if let Some(report) = report.filter(|it| it.is_complete() && it.findings().is_empty()) {
        report.write_json(out).unwrap();
        report.save("run.json")?;
    }
    run.finish()
}

#[test]
fn threads_are_refused_under_a_launcher_of_several_processes() {
    let environment = [("PMI_RANK", "2"), ("PMI_SIZE", "4")];
    let variable = |name: &str| Some(environment.iter().find(|it| it.0 == name)?.1.to_owned());
    let launcher = Launcher::detect(variable).unwrap();
    assert_eq!((launcher.rank(), Launcher::detect(|_| None)), (Some(2), None));
    let benchmark = Benchmark::new(Options::new(Test::Init))
        .timeout(Duration::from_secs(60))
        .nccl_lib("libnccl.so.2")
        .launcher(launcher)
        .threads(2);
    let error = benchmark.run(|_line: &str| {}).and_then(|run| keep(run, Vec::new())).unwrap_err();
    assert!(error.to_string().contains("launcher"), "{error}");
}
