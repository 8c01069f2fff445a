//! The commands that write benchmark configs.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use ringgauge_tensile::{self as tensile, Setting, Size};

use super::{ArchFlag, RegistryFlag, RunFlags, Validation, console, file_or_stdin, file_to_write};

/// Turn solutions of a logic file back into benchmark configs.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile extract --logic gfx950_Cijk_Alik_Bljk.yaml --indices 0,3 --out base.yaml"
)]
pub(crate) struct Extract {
    /// The logic file.
    #[arg(long, value_name = "FILE", value_parser = file_or_stdin())]
    logic: PathBuf,
    /// Indices as list-solutions prints them, with commas between; -1 is the last.
    #[arg(long, default_value = "0", allow_hyphen_values = true)]
    indices: String,
    /// The config to write. Several indices write STEM_N.yaml beside it.
    #[arg(long, value_name = "FILE", value_parser = file_to_write())]
    out: PathBuf,
    /// Leave the matrix instruction out.
    #[arg(long)]
    skip_mi: bool,
    /// A size to benchmark in place of the table's. Repeatable; a Range file needs it.
    #[arg(long = "size", value_name = "M,N,batch,K")]
    sizes: Vec<Size>,
    /// Accepted and ignored, as extracting needs no Python.
    #[arg(long, hide = true)]
    python: Option<PathBuf>,
    /// Accepted and ignored.
    #[arg(long, hide = true)]
    tensile_dir: Option<PathBuf>,
    #[command(flatten)]
    registry: RegistryFlag,
    #[command(flatten)]
    run: RunFlags,
}

impl Extract {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let indices = self.indices.split(',').map(str::trim).filter(|index| !index.is_empty());
        let parse = |index: &str| {
            index
                .parse()
                .ok()
                .with_context(|| format!("--indices: `{index}` is not a whole number"))
        };
        tensile::Extract::new(self.logic, self.out)
            .positions(indices.map(parse).collect::<Result<_, _>>()?)
            .skip_matrix_instruction(self.skip_mi)
            .sizes(self.sizes)
            .run(&mut console::runner(out, self.run).registry(self.registry.load()?))?;
        Ok(())
    }
}

/// Join several configs' problems into one config.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile merge --configs base_*.yaml --out merged.yaml"
)]
pub(crate) struct Merge {
    /// The configs. All but the problems comes from the first.
    #[arg(long, required = true, num_args = 1.., value_name = "FILE", value_parser = file_or_stdin())]
    configs: Vec<PathBuf>,
    /// The config to write.
    #[arg(long, value_name = "FILE", value_parser = file_to_write())]
    out: PathBuf,
    /// A name for the comment at its top.
    #[arg(long, value_name = "NAME")]
    feature_name: Option<String>,
    /// Print what would be merged; write nothing.
    #[arg(long)]
    dry_run: bool,
}

impl Merge {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut runner = console::runner(out, RunFlags::default()).dry_run(self.dry_run);
        tensile::Merge::new(self.configs, self.out)
            .feature_name(self.feature_name)
            .run(&mut runner)?;
        Ok(())
    }
}

/// Set parameters' candidate values in every size group of a config.
#[derive(Args)]
#[command(
    after_help = "Example:\n  ringgauge tensile augment --config base.yaml --set StreamK=0,3 --feature-name streamk --out streamk.yaml"
)]
pub(crate) struct Augment {
    /// The config to start from.
    #[arg(long, value_name = "FILE", value_parser = file_or_stdin())]
    config: PathBuf,
    /// A parameter and its candidates. Repeatable.
    #[arg(long = "set", required = true, value_name = "NAME=V1[,V2]")]
    settings: Vec<Setting>,
    /// The folder under Experimental.
    #[arg(long, alias = "name", value_name = "NAME")]
    feature_name: String,
    #[command(flatten)]
    arch: ArchFlag,
    /// The config to write, in place of STAGING/Logic/ARCH/Experimental/NAME/.
    #[arg(long, value_name = "FILE", value_parser = file_to_write())]
    out: Option<PathBuf>,
    /// The root of the staging tree.
    #[arg(long, default_value = "experimental_staging", value_name = "DIR")]
    staging: PathBuf,
    #[command(flatten)]
    validation: Validation,
    /// Print what would be set; write nothing.
    #[arg(long)]
    dry_run: bool,
}

impl Augment {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let runner = console::runner(out, RunFlags::default()).dry_run(self.dry_run);
        tensile::Augment::new(self.config, self.settings, self.arch.arch, &self.feature_name)
            .out(self.out)
            .staging(self.staging)
            .run(&mut self.validation.apply(runner)?)?;
        Ok(())
    }
}
