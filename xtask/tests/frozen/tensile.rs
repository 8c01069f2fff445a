use std::fs;

use ringgauge_tensile::{
    Augment, Diff, Error, Event, Extract, Lint, Logic, Merge, Query, Registry, Runner, Setting,
    Severity, Size, SizeLookup, Value,
};

use crate::fixture;

const LOGIC: &str =
    "frozen/0.1/stored/experiment/baseline_logic/gfx942/Experimental/wgm/list_equality.yaml";

#[test]
fn logic_is_read_and_listed() -> Result<(), Error> {
    let logic = Logic::read(fixture(LOGIC))?;
    assert_eq!((logic.architecture(), logic.library_type()), (Some("gfx942"), Some("Equality")));
    let third = logic.solutions().nth(2).unwrap();
    assert_eq!((third.position(), third.solution_index()), (2, 3));
    assert_eq!(third.get("MIWaveTile"), Some(Value::List(vec![Value::Int(3), Value::Int(2)])));
    assert_eq!(third.get("SourceSwap"), Some(Value::Bool(true)));

    let stream_k: Setting = "StreamK=3".parse()?;
    assert_eq!((stream_k.name(), stream_k.values()), ("StreamK", &[Value::Int(3)][..]));
    let registry = Registry::read(fixture("tensile/parameters.json"))?;
    assert!(registry.validate(&"StreamK=99".parse()?).is_err());
    let query = Query::new().registry(registry).filters(vec![stream_k]);
    let paths = [fixture(LOGIC)];
    assert_eq!(query.positions(&paths)?.0, [1, 3]);

    let size = Size::new(256, 256, 1, 64);
    let mut listing = query.columns(vec!["DepthU".into()]).size(Some(size)).run(&paths)?;
    let file = listing.next().unwrap();
    assert_eq!((file.total, file.size_lookup), (4, Some(SizeLookup::Exact)));
    let solution = &file.solutions[0];
    assert_eq!((solution.position, solution.solution_index), (1, 1));
    assert_eq!(Vec::from_iter(solution.parameters()), [("DepthU", &Value::Int(64))]);
    let summary = listing.finish()?;
    assert_eq!((summary.files_listed, summary.matched, summary.total), (1, 1, 4));

    let error = Logic::parse("bad.yaml", "- [".into()).unwrap_err();
    assert!(error.is_syntax() && !error.is_interrupted());
    assert_eq!(error.place().unwrap().file(), "bad.yaml");
    assert!(Logic::parse("other.yaml", "a: 1".into()).unwrap_err().is_not_logic());
    Ok(())
}

#[test]
fn a_change_is_reviewed() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (fixture(LOGIC), folder.path().join("new.yaml"));
    let text = fs::read_to_string(&old).unwrap().replace("DepthU: 128", "DepthU: 256");
    fs::write(&new, text.replace("[4, 1.0e-05]", "[9, 1.0e-05]")).unwrap();

    let diff = Diff::new().registry(Registry::default());
    assert!(diff.compare(&Logic::read(&old)?, &Logic::read(&old)?)?.is_none());
    let report = diff.run(&old, &new)?;
    let file = &report.files[0];
    assert!(report.files_compared == 1 && file.header.is_empty() && file.added.is_empty());
    let changed = &file.changed[0];
    assert_eq!((changed.old.solution_index, changed.new.position, changed.sizes.len()), (3, 2, 2));
    let change = &changed.parameters[0];
    assert_eq!((&*change.name, &change.new), ("DepthU", &Some(Value::Int(256))));
    assert!(file.winners[0].size == [1024, 1024, 1, 64] && file.winners[0].old == [4]);

    let lint = Lint::new().strict(true).fix(false).allow(vec!["unused-solution".into()]);
    let report = lint.run(&[new])?;
    assert_eq!((report.files, report.fixed, report.findings.len()), (1, 0, 1));
    let finding = &report.findings[0];
    assert_eq!((finding.code(), finding.severity()), ("tensile.missing_solution", Severity::Error));
    Ok(())
}

#[test]
fn configs_are_made_from_logic() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let mut reports = 0;
    let mut runner = Runner::new(|event| reports += u32::from(matches!(event, Event::Report(_))))
        .registry(Registry::default())
        .skip_validation(false)
        .dry_run(false);
    let configs = Extract::new(fixture(LOGIC), path("base.yaml"))
        .positions(vec![0, 1])
        .skip_matrix_instruction(false)
        .sizes(vec!["77,88,1,99".parse()?])
        .run(&mut runner)?;
    assert_eq!(configs.len(), 2);
    let merged = Merge::new(configs, path("merged.yaml")).feature_name(None).run(&mut runner)?;
    let augmented = Augment::new(merged, vec!["StreamK=0,3".parse()?], "gfx942".parse()?, "sk")
        .staging(path("staging"))
        .out(Some(path("sk.yaml")))
        .run(&mut runner)?;
    drop(runner);
    let text = fs::read_to_string(augmented).unwrap();
    assert!(text.contains("StreamK: [0, 3]") && text.contains("[77, 88, 1, 99]"), "{text}");
    assert!(reports >= 3);
    Ok(())
}

#[test]
#[cfg(unix)]
fn an_experiment_is_built_and_timed_with_stand_ins() -> Result<(), Error> {
    use ringgauge_tensile::{Ab, Arch, Bench, BuildLib, FindIndex, GenLogic, PatchLogic, Pipeline};

    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("Tensile/bin")).unwrap();
    fs::write(path("Tensile/bin/Tensile"), "").unwrap();
    let (arch, bench): (Arch, _) =
        ("gfx942".parse()?, fixture("tensile/stand-ins/hipblaslt-bench"));
    let mut runner = Runner::new(|_| {})
        .python(Some(fixture("tensile/stand-ins/python")))
        .python_path(None)
        .tensile_dir(Some(path("Tensile")))
        .rocm_dir(Some(path("rocm")))
        .verbose(false)
        .stop_flag(Default::default());

    let settings: Vec<Setting> = vec!["WorkGroupMapping=4".parse()?];
    let built =
        PatchLogic::new(vec![fixture(LOGIC)], settings.clone(), arch.clone(), "wgm", path("out"))
            .filters(vec!["StreamK=3".parse()?])
            .matched_pair(true)
            .skip_unbuildable(false)
            .jobs(Some(1))
            .run(&mut runner)?;
    let build = BuildLib::new(path("out/patched_logic"), arch.clone(), path("again"));
    assert!(build.experimental(true).jobs(None).run(&mut runner)?.ends_with("library/gfx942"));

    let find = FindIndex::new(&built.patched, arch.clone()).program(Some(bench.clone()));
    let found = find.problem(vec!["-m".into(), "128".into()]).run(&mut runner)?;
    let winner = found.iter().find(|measurement| measurement.winner).unwrap();
    assert_eq!((winner.solution_index, winner.name.as_deref()), (Some(1208), Some("Fast")));
    let timed = Bench::new(&built.patched, arch.clone(), &bench, 1208).run(&mut runner)?;
    assert_eq!((timed[0].time_us, timed[0].gflops), (Some(20.0), Some(1200.0)));

    let (sizes, warnings) = Size::read_list("sizes.csv", "128,2,1,4\n13,1,1,1\n".as_bytes())?;
    let ab = Ab::new(built.baseline.unwrap(), built.patched, bench, sizes);
    let report = ab.arch(Some(arch.clone())).runs(2).problem(Vec::new()).run(&mut runner)?;
    assert!(warnings.is_empty() && !report.interrupted && report.failures[0].size.m == 13);
    let size = &report.sizes[0];
    assert_eq!((size.size.k, size.ratio, size.ratio_min, size.ratio_max), (4, 1.0, 1.0, 1.0));
    assert_eq!((size.same_solution, report.geometric_mean), (Some(true), Some(1.0)));
    assert_eq!((size.baseline.time_us, size.patched.runs.len()), (20.0, 2));

    // These two look for the GPU, so they only say what they would do.
    let (config, mut runner) = (fixture("tensile/config.yaml"), runner.dry_run(true));
    let generate = GenLogic::new(&config, arch.clone(), path("new")).feature_name("wgm".into());
    assert!(generate.compute_units(Some(304)).run(&mut runner)?.iter().any(|part| part == "new"));
    let pipeline = Pipeline::new(config, settings, arch, "wgm", path("new"));
    assert!(pipeline.compute_units(Some(304)).run(&mut runner)?.ends_with("library/gfx942"));
    assert!(!path("new").exists());
    Ok(())
}
