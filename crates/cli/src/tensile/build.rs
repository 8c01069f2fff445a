//! The commands that drive Tensile.

use std::env;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use ringgauge_tensile::{self as tensile, Runner, Setting};

use super::console::{self, interruptible};
use super::{ArchFlag, RunFlags, Validation};

#[derive(Args)]
struct TensileFlags {
    /// Tensile's interpreter [default: the checkout's build/venv, or python3].
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// The folder tensilelite/Tensile of a checkout [default: where the interpreter finds it].
    #[arg(long, value_name = "DIR")]
    tensile_dir: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

impl TensileFlags {
    fn drive<T>(
        self,
        out: &mut dyn Write,
        step: impl FnOnce(Runner<'_>) -> Result<T, tensile::Error>,
    ) -> anyhow::Result<()> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let runner = console::runner(out, self.run)
            .python(self.python)
            .tensile_dir(self.tensile_dir)
            .python_path(variable("PYTHONPATH"))
            .rocm_dir(variable("ROCM_PATH").map(PathBuf::from));
        interruptible(runner, |runner| Ok(step(runner).map(drop)?))
    }
}

#[derive(Args)]
struct ComputeUnits {
    /// The compute units that the logic is for [default: $CU, or those of the host's GPU].
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    cu: Option<u32>,
}

impl ComputeUnits {
    fn count(&self) -> anyhow::Result<Option<u32>> {
        match env::var("CU") {
            Ok(text) if self.cu.is_none() && !text.is_empty() => {
                let count = text.trim().parse().ok().filter(|count| *count > 0);
                count.map(Some).with_context(|| format!("CU={text} is not a count above 0"))
            }
            _ => Ok(self.cu),
        }
    }
}

/// Benchmark a config on the GPU, and stage the logic that Tensile draws from it.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile gen-logic --config streamk.yaml --arch gfx950 --out work --tensile-dir tensilelite/Tensile"
)]
pub(crate) struct GenLogic {
    /// The benchmark config.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    #[command(flatten)]
    arch: ArchFlag,
    /// Tensile's work folder.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    cu: ComputeUnits,
    /// The folder under Experimental.
    #[arg(long, default_value = "feature", value_name = "NAME")]
    feature_name: String,
    #[command(flatten)]
    tensile: TensileFlags,
}

impl GenLogic {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let step = tensile::GenLogic::new(self.config, self.arch.arch, self.out)
            .compute_units(self.cu.count()?)
            .feature_name(self.feature_name);
        self.tensile.drive(out, |mut runner| step.run(&mut runner))
    }
}

/// Build a loadable library from logic files.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile build-lib --logic-dir work/experimental_logic --arch gfx950 --out lib"
)]
pub(crate) struct BuildLib {
    /// The folder of logic files.
    #[arg(long, value_name = "DIR")]
    logic_dir: PathBuf,
    #[command(flatten)]
    arch: ArchFlag,
    /// The folder for the library and the log.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Include logic under Experimental folders (the default).
    #[arg(long, overrides_with = "no_experimental")]
    experimental: bool,
    /// Leave out logic under Experimental folders.
    #[arg(long)]
    no_experimental: bool,
    /// The builder's parallel jobs.
    #[arg(short, long, allow_negative_numbers = true)]
    jobs: Option<i32>,
    #[command(flatten)]
    tensile: TensileFlags,
}

impl BuildLib {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let step = tensile::BuildLib::new(self.logic_dir, self.arch.arch, self.out)
            .experimental(!self.no_experimental)
            .jobs(self.jobs);
        self.tensile.drive(out, |mut runner| step.run(&mut runner))
    }
}

/// Override parameters in shipped logic and build it, with a baseline for an A/B test.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile patch-logic --logic-src Logic/gfx950 --where StreamK=3 --set StreamKXCCMapping=8 \\\n      --matched-pair --arch gfx950 --feature-name xcc8 --out work"
)]
pub(crate) struct PatchLogic {
    /// Logic files, or folders to search for *.yaml and *.yml.
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    logic_src: Vec<PathBuf>,
    /// Patch solutions whose NAME has one of these values. Repeat it to require several.
    #[arg(long = "where", value_name = "NAME=V1[,V2]")]
    filters: Vec<Setting>,
    /// A parameter and its new value. Repeatable.
    #[arg(long = "set", required = true, value_name = "NAME=VALUE")]
    settings: Vec<Setting>,
    /// Also build the unchanged logic.
    #[arg(long)]
    matched_pair: bool,
    /// First build each patched solution alone, and leave those that fail unchanged.
    #[arg(long)]
    skip_unbuildable: bool,
    #[command(flatten)]
    arch: ArchFlag,
    /// The folder for logic, libraries and the manifest.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The folder under Experimental.
    #[arg(long, value_name = "NAME")]
    feature_name: String,
    /// The builder's parallel jobs, and how many probes run at once [default: all cores].
    #[arg(short, long, allow_negative_numbers = true)]
    jobs: Option<i32>,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    tensile: TensileFlags,
}

impl PatchLogic {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let step = tensile::PatchLogic::new(
            self.logic_src,
            self.settings,
            self.arch.arch,
            &self.feature_name,
            self.out,
        )
        .filters(self.filters)
        .matched_pair(self.matched_pair)
        .skip_unbuildable(self.skip_unbuildable)
        .jobs(self.jobs);
        self.tensile.drive(out, |runner| step.run(&mut self.validation.apply(runner)?))
    }
}

/// Run augment, gen-logic and build-lib in a row.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile pipeline --config base.yaml --set StreamK=0,3 --feature-name streamk --out work"
)]
pub(crate) struct Pipeline {
    /// The config to start from.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// A parameter and its candidates. Repeatable.
    #[arg(long = "set", required = true, value_name = "NAME=V1[,V2]")]
    settings: Vec<Setting>,
    /// The name of each stage's folder.
    #[arg(long, value_name = "NAME")]
    feature_name: String,
    #[command(flatten)]
    arch: ArchFlag,
    #[command(flatten)]
    cu: ComputeUnits,
    /// The folder for all stages.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    tensile: TensileFlags,
}

impl Pipeline {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let step = tensile::Pipeline::new(
            self.config,
            self.settings,
            self.arch.arch,
            &self.feature_name,
            self.out,
        )
        .compute_units(self.cu.count()?);
        self.tensile.drive(out, |runner| step.run(&mut self.validation.apply(runner)?))
    }
}
