//! Each way in which a new user gets ringgauge, tried on a clean clone of the last commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{self, output_of, run};

const MAIN_JOB: &str = "comm query --system h100_sxm --op all_reduce --gpus 8 --size 64MiB";
const ANSWER: &str = "0.3219";
const MOST_DEPENDENCIES: usize = 20;
/// Apache-2.0 asks that both travel with the data and rules that the crates embed.
const LEGAL_FILES: [&str; 2] = ["LICENSE", "NOTICE"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

const OUTSIDE_PROGRAM: &str = r#"use ringgauge_comm::{Catalog, Collective, Error, Op, Size};
fn main() -> Result<(), Error> {
    let system = Catalog::builtin().open("h100_sxm")?;
    println!("{:.4}", system.latency_ms(&Collective::new(Op::AllReduce, 8), Size::bytes(64 << 20))?);
    Ok(())
}
"#;
const PYTHON_PROGRAM: &str = "import importlib.metadata, ringgauge
assert {'LICENSE', 'NOTICE'} <= {file.name for file in importlib.metadata.files('ringgauge')}
print(f\"{ringgauge.Estimator('h100_sxm', 'all_reduce', 8).latency_ms(64 << 20):.4f}\")";

/// A scratch folder outside the workspace, with a clone in it.
struct Trial(tempfile::TempDir);

impl Trial {
    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// All share one build folder, so that each dependency is built once.
    fn command(&self, folder: &str, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.at(folder)).args(words.split_whitespace());
        command.env("CARGO_TARGET_DIR", workspace::target_dir().join("install-check"));
        command
    }

    fn cargo(&self, folder: &str, words: &str) -> Command {
        self.command(folder, "cargo", words)
    }
}

fn answers(way: &str, command: &mut Command) -> Result<()> {
    let output = output_of(command)?;
    ensure!(output.contains(ANSWER), "{way} printed {output}");
    println!("install: {way} runs the main job");
    Ok(())
}

pub(crate) fn check() -> Result<()> {
    let trial = Trial(tempfile::tempdir()?);
    run(trial.command("", "git", "clone --quiet").arg(workspace::root()).arg("clone"))?;
    answers(
        "a clean clone",
        &mut trial.cargo("clone", &format!("run --quiet --release -- {MAIN_JOB}")),
    )?;
    from_git(&trial)?;
    from_packages(&trial)?;
    as_a_dependency(&trial)?;
    from_a_wheel(&trial)?;
    output_of(&mut trial.cargo("clone", "test --quiet --workspace"))?;
    println!("install: the tests pass in a clean clone");
    Ok(())
}

fn from_git(trial: &Trial) -> Result<()> {
    let url = format!("file://{}", trial.at("clone").display());
    run(trial.cargo("", "install --quiet --locked --root from-git ringgauge --git").arg(url))?;
    answers(
        "cargo install --git",
        &mut trial.command("", trial.at("from-git/bin/ringgauge"), MAIN_JOB),
    )
}

/// Builds the binary from the unpacked packages alone, which stand in for a registry's copies.
fn from_packages(trial: &Trial) -> Result<()> {
    run(&mut trial
        .cargo("clone", "package --quiet --workspace --no-verify --target-dir ../packaged"))?;
    fs::create_dir(trial.at("unpacked"))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for entry in fs::read_dir(trial.at("packaged/package"))? {
        let file = entry?.file_name().into_string().ok().context("a package has a plain name")?;
        let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        run(&mut trial.command("unpacked", "tar", &format!("xzf ../packaged/package/{file}")))?;
        let folder = trial.at(&format!("unpacked/{name}-{VERSION}"));
        patches += &format!("{name} = {{ path = '{}' }}\n", folder.display());
        for file in LEGAL_FILES.iter().filter(|_| name != "xtask") {
            let is_whole =
                fs::read(folder.join(file)).ok() == Some(fs::read(workspace::root().join(file))?);
            ensure!(is_whole, "the package {name} lacks {file}");
        }
    }
    fs::create_dir(trial.at("unpacked/.cargo"))?;
    fs::write(trial.at("unpacked/.cargo/config.toml"), patches)?;
    run(&mut trial.cargo(&format!("unpacked/ringgauge-{VERSION}"), "build --quiet --release"))?;
    let binary = workspace::target_dir().join("install-check/release/ringgauge");
    answers("the packages' binary", &mut trial.command("", binary, MAIN_JOB))
}

/// Lies beside the unpacked packages, so that it gets those.
fn as_a_dependency(trial: &Trial) -> Result<()> {
    let folder = "unpacked/simulator";
    fs::create_dir_all(trial.at(folder).join("src"))?;
    let manifest = format!(
        "[package]\nname = 'simulator'\nedition = '2024'\n[dependencies]\nringgauge-comm = '{VERSION}'\n"
    );
    fs::write(trial.at(folder).join("Cargo.toml"), manifest)?;
    fs::write(trial.at(folder).join("src/main.rs"), OUTSIDE_PROGRAM)?;
    answers("a crate that depends on ringgauge-comm", &mut trial.cargo(folder, "run --quiet"))?;

    let tree =
        output_of(&mut trial.cargo(folder, "tree --quiet --edges normal,build --prefix none"))?;
    let crates = std::collections::BTreeSet::from_iter(
        tree.lines().skip(1).map(|line| line.trim_end_matches(" (*)")),
    );
    let heavy = crates
        .iter()
        .find(|name| ["arrow", "parquet", "clap"].iter().any(|heavy| name.starts_with(heavy)));
    ensure!(heavy.is_none() && crates.len() <= MOST_DEPENDENCIES, "it depends on {crates:?}");
    println!("install: that crate has {} dependencies, ringgauge's own included", crates.len());
    Ok(())
}

fn from_a_wheel(trial: &Trial) -> Result<()> {
    run(&mut trial.command("", "python3", "-m venv venv"))?;
    let python = trial.at("venv/bin/python");
    let pip = "-m pip --quiet --disable-pip-version-check";
    run(&mut trial.command(
        "",
        &python,
        &format!("{pip} wheel --no-deps --wheel-dir wheels ./clone/crates/python"),
    ))?;
    run(trial
        .command("", &python, &format!("{pip} install"))
        .args(workspace::files_under(&trial.at("wheels"))?))?;
    answers("the wheel", trial.command("", &python, "-c").arg(PYTHON_PROGRAM))
}
