use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ringgauge_comm::export::{self, Table};
use ringgauge_comm::{Estimator, Size};
use serde_json::json;

use super::options::{Data, Options, Sizes, resolve_all};
use crate::output::{self, Outcome};

const TABLE_DEFAULTS: [(&str, &str); 2] =
    [("op", "all_reduce,all_gather,reduce_scatter,alltoall"), ("gpus", "2..64")];
const TABLE_SIZES: &str = "256..16GiB";

/// A table takes lists as `comm query` does. By default it has the four measured operations, 2 to
/// 64 GPUs and 256 B to 16 GiB.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to write.
    #[arg(long, default_value = "csv")]
    format: Format,
    /// The file, or for vidur the folder [default: standard output].
    #[arg(long, visible_alias = "output", value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    data: Data,
    /// Report the files written, and ASTRA-sim's fit, as JSON.
    #[arg(long, requires = "out")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    Parquet,
    Vidur,
    AstraSim,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Outcome> {
    let (catalog, sizes) = (args.data.catalog()?, args.sizes.list()?);
    let is_table = matches!(args.format, Format::Csv | Format::Parquet);
    ensure!(is_table || sizes.is_none(), "this format chooses its own sizes");
    let path = args.out.as_deref().filter(|path| *path != Path::new("-"));
    ensure!(!args.json || path.is_some(), "--json takes standard output: give --out a file");
    let (mut files, mut tiers) = (Vec::from_iter(path.map(Path::to_owned)), Vec::new());
    let findings = match args.format {
        Format::Csv | Format::Parquet => {
            let estimators = resolve_all(&catalog, &args.options.queries(&TABLE_DEFAULTS)?)?;
            let table = Table::new(
                &estimators,
                &sizes.map_or_else(|| Size::parse_list_of_bytes(TABLE_SIZES), Ok)?,
            )?;
            let binary = args.format == Format::Parquet;
            ensure!(
                !binary || path.is_some() || !io::stdout().is_terminal(),
                "Parquet needs --out"
            );
            output::deliver(
                out,
                path,
                &if binary { table.to_parquet()? } else { table.to_csv()? },
            )?;
            Estimator::findings_of(&estimators)
        }
        Format::Vidur => {
            let folder = files.pop().context("a Vidur profile is two files: give --out DIR")?;
            let profile = export::vidur(&catalog, &args.options.one_query()?)?;
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            for (name, contents) in profile.files() {
                output::deliver(out, Some(files.push_mut(folder.join(name))), contents)?;
            }
            profile.findings().to_vec()
        }
        Format::AstraSim => {
            let network = export::astra_sim(&catalog, &args.options.one_query()?)?;
            output::deliver(out, path, network.to_yaml().as_bytes())?;
            tiers.extend_from_slice(network.tiers());
            network.findings().to_vec()
        }
    };
    if args.json {
        let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
        output::json(out, &json!({"files": files, "tiers": tiers, "findings": findings}))?;
        return Ok(Outcome::Fine);
    }
    findings.iter().for_each(output::note);
    for tier in tiers.iter().filter(|_| path.is_some()) {
        let (npus, median, most) = (tier.npus(), tier.median_error_pct(), tier.max_error_pct());
        output::note(format_args!(
            "the tier of {npus} fits with a median error of {median:.1}%, and at most {most:.1}%"
        ));
    }
    Ok(Outcome::Fine)
}
