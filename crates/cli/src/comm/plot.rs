use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use ringgauge_comm::plot::Plot;

use super::options::{Data, Options, Sizes};
use crate::output::{self, Outcome};

/// Each combination of the lists, such as --gpus 2,8,64, is a curve. A range of sizes, such as
/// 1KiB..1GiB, sets the axis.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    data: Data,
    /// What to draw against size.
    #[arg(long, default_value = "latency")]
    metric: Metric,
    /// The SVG file [default: standard output].
    #[arg(long, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Metric {
    Latency,
    Busbw,
}

pub(super) fn run(args: &Args, out: &mut dyn Write) -> Result<Outcome> {
    let catalog = args.data.catalog()?;
    let mut plot = match args.metric {
        Metric::Latency => Plot::latency(),
        Metric::Busbw => Plot::bus_bandwidth(),
    };
    if let Some(sizes) = args.sizes.list()? {
        plot.sizes(sizes[0], sizes[sizes.len() - 1]);
    }
    for query in args.options.queries(&[("op", "all_reduce"), ("gpus", "2,4,8")])? {
        plot.add(&catalog, &query)?;
    }
    output::deliver(out, args.out.as_deref(), plot.to_svg()?.as_bytes())?;
    plot.findings().into_iter().for_each(output::note);
    Ok(Outcome::Fine)
}
