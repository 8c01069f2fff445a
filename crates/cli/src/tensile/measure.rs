//! The commands that drive hipblaslt-bench.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use ringgauge_tensile::{self as tensile, Measurement, Runner};
use serde_json::json;

use super::console::{self, interruptible};
use super::{ArchFlag, RunFlags};
use crate::output;

#[derive(Args)]
struct BenchFlags {
    /// The --out of a build, its `library` folder, or the architecture's folder in that.
    #[arg(long, value_name = "DIR")]
    lib: PathBuf,
    #[command(flatten)]
    arch: ArchFlag,
    /// Print the results as one JSON object, and all else on standard error.
    #[arg(long, requires = "bench", conflicts_with = "dry_run")]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
    /// The problem, as arguments of hipblaslt-bench.
    #[arg(last = true)]
    problem: Vec<OsString>,
}

impl BenchFlags {
    fn drive(
        &self,
        out: &mut dyn Write,
        step: impl FnOnce(&mut Runner<'_>) -> Result<Vec<Measurement>, tensile::Error>,
    ) -> anyhow::Result<()> {
        let mut stderr = io::stderr();
        let runner = console::runner(if self.json { &mut stderr } else { out }, self.run);
        let results = interruptible(runner, |mut runner| Ok(step(&mut runner)?))?;
        if self.json {
            output::json(out, &json!({"results": results, "findings": []}))?;
        }
        Ok(())
    }
}

/// Time every solution that a built library offers for a problem, to learn their indices.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile find-index --lib lib --bench hipblaslt-bench -- -m 1024 -n 1024 -k 1024"
)]
pub(crate) struct FindIndex {
    /// hipblaslt-bench. Without it, the command is only printed.
    #[arg(long, value_name = "PATH")]
    bench: Option<PathBuf>,
    #[command(flatten)]
    flags: BenchFlags,
}

impl FindIndex {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let Self { bench, flags } = self;
        let step = tensile::FindIndex::new(&flags.lib, flags.arch.arch.clone())
            .program(bench)
            .problem(flags.problem.clone());
        flags.drive(out, |runner| step.run(runner))
    }
}

/// Time one solution of a built library.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile bench --lib lib --bench hipblaslt-bench --solution-index 7 -- -m 1024 -n 1024 -k 1024"
)]
pub(crate) struct Bench {
    /// hipblaslt-bench.
    #[arg(long, value_name = "PATH")]
    bench: PathBuf,
    /// An index that find-index printed for this very build.
    #[arg(long, allow_negative_numbers = true, value_name = "N")]
    solution_index: i64,
    #[command(flatten)]
    flags: BenchFlags,
}

impl Bench {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let Self { bench, solution_index, flags } = self;
        let step = tensile::Bench::new(&flags.lib, flags.arch.arch.clone(), bench, solution_index)
            .problem(flags.problem.clone());
        flags.drive(out, |runner| step.run(runner))
    }
}
