//! The fuzzers' kept inputs, inputs past each limit, and what other programs leave in files.

#[path = "../../../../fuzz/src/targets.rs"]
mod targets;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Ran, ringgauge, run};

const IMPORT: &str = "comm import f --system own --out tree";
const QUERY: &str = "comm query --data . --system own --op all_reduce --gpus 8 --size 1k";
const BATCH: &str = "comm batch f --system h100_sxm --op all_reduce --gpus 8";
const ENV_FILE: &str = "gates check --nccl 2.27.7 --env-file f";
const MODEL: &str = "graphs check --blocks Block --model f";
const LINT: &str = "tensile lint f";

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(path)
}

#[test]
fn kept_inputs_pass_their_fuzz_targets() {
    for (name, target) in targets::ALL {
        for entry in fs::read_dir(fixture("fuzz").join(name)).unwrap() {
            let path = entry.unwrap().path();
            println!("{}", path.display());
            target(&fs::read(path).unwrap(), tempfile::tempdir().unwrap().path());
        }
    }
}

/// On Linux, the command gets 1 GiB of data and 60 seconds of CPU time.
fn capped(words: &str, contents: impl AsRef<[u8]>) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(if words == QUERY { "own.yaml" } else { "f" }), contents).unwrap();
    let mut command = ringgauge(words);
    if cfg!(target_os = "linux") {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -d 1048576 && ulimit -t 60 && exec "$0" "$@""#]);
        shell.arg(command.get_program()).args(command.get_args());
        command = shell;
    }
    run(command.current_dir(&folder))
}

#[track_caller]
fn refuses(words: &str, contents: impl AsRef<[u8]>, cause: &str) {
    let ran = capped(words, contents);
    let said = format!("{:.2000}", ran.stderr + &ran.stdout);
    assert!(ran.status != 0 && said.contains(cause), "`{cause}` is not in: {said}");
    assert!(!said.contains("panicked"), "{said}");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

#[test]
fn parquet_is_measured_by_what_it_unpacks_to() {
    let file = |name| fs::read(fixture(&format!("limits/{name}.parquet"))).unwrap();
    refuses(IMPORT, file("dictionary"), "unpacks to more than 1 GiB");
    refuses(IMPORT, file("understated"), "unpacks to more than 1 GiB");
    refuses(IMPORT, file("rows"), "more than 5,000,000 rows");
    refuses(IMPORT, file("delta_count"), "pages are damaged");
    for sound in [file("list"), fs::read(fixture("fuzz/parquet/delta.parquet")).unwrap()] {
        let ran = capped(IMPORT, sound);
        assert_eq!(ran.status, 0, "{ran:?}");
    }
}

#[test]
fn a_parquet_schema_is_checked_before_it_is_built() {
    let with_schema = |count: &[u8], elements: Vec<u8>| {
        let footer = [b"\x29\xfc", count, &elements, b"\0"].concat();
        [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
    };
    let parent_of_one = b"\x48\x01a\x15\x02\0";
    refuses(IMPORT, with_schema(b"\x64", parent_of_one.repeat(100)), "more than 32 deep");
    refuses(IMPORT, with_schema(b"\x80\x40", parent_of_one.repeat(8192)), "4,096 columns");
    let parent_of_billions = b"\x48\x01a\x15\xfe\xff\xff\xff\x0f\0";
    refuses(IMPORT, with_schema(b"\x01", parent_of_billions.to_vec()), "footer is damaged");
}

#[test]
fn a_decoders_panic_is_an_ordinary_error() {
    refuses(QUERY, "data_dir: [!tag, x]", "own.yaml:1: this is not YAML");
}

#[test]
fn colour_codes_change_nothing() {
    let text = |path| fs::read_to_string(fixture(path)).unwrap();
    for (words, plain) in [
        (BATCH, text("fuzz/batch/commas.csv")),
        (IMPORT, text("fuzz/import/plain.csv")),
        (IMPORT, text("fuzz/import/report.json")),
        (MODEL, r#"[["", "Net"], ["a", "Block"]]"#.to_owned()),
        ("lifecycle compare f f", text("fuzz/text/saved_run.json")),
    ] {
        let coloured = format!("\x1b[1m{}", plain.replace(',', "\x1b[0m,\x1b[1;34m"));
        let [plain, coloured] = [plain, coloured].map(|contents| capped(words, contents));
        assert!(plain.status < 2, "{plain:?}");
        assert_eq!((coloured.stdout, coloured.stderr), (plain.stdout, plain.stderr));
    }
}

#[test]
fn what_cannot_be_seen_is_named() {
    for (rest, cause) in [
        ("node:\n\tfabric: efa", "not tabs"),
        ("node:\u{a0}1\nb: 2", "no-break space"),
        ("node: \x1b[32m1", "colour codes"),
    ] {
        for words in [QUERY, LINT] {
            for ending in ["\n", "\r\n", "\r"] {
                refuses(words, format!("data_dir: d\n{rest}\n").replace('\n', ending), cause);
            }
        }
    }
    for words in [QUERY, LINT] {
        refuses(words, "Our cluster\n\ndata_dir: d\n", "if the first line is a title");
    }
    refuses(BATCH, "bytes\n# a remark\n#N/A\n8\n", "`#N/A` is not a size");
}

#[test]
fn sheets_lists_and_system_files_have_limits() {
    refuses(BATCH, format!("bytes\n\"{}", "1\n".repeat(1 << 20)), "a row is longer than 1 MiB");
    refuses(BATCH, format!("bytes{}\n1\n", ",x".repeat(4096)), "more than 4,096 columns");
    refuses(IMPORT, "op,gpus,bytes,time_us\nall_reduce,1048577,8,8", "from 1 to 1048576");
    let sweep = "1e-300..1e300,".repeat(60);
    let words = format!("comm query --system h100_sxm --op all_reduce --gpus 8 --size {sweep}1");
    refuses(&words, "", "at most 100000 values");

    refuses(QUERY, format!("data_dir: d\n#{}", "x".repeat(1 << 20)), "at most 1 MiB");
    refuses(QUERY, format!("data_dir: {}", "[".repeat(100_000)), "more than 32 deep");
    let copies = lines(20_000, |at| format!("k{at}: *a"));
    refuses(QUERY, format!("data_dir: &a {}\n{copies}", "x".repeat(4000)), "10000 values");
    refuses(QUERY, "data_dir: d\nnode: {num_gpus_per_node: 4097}", "from 1 to 4096");
}

#[cfg(target_os = "linux")]
#[test]
fn huge_files_in_a_tree_are_not_read_whole() {
    let ran = crate::harness::Scratch::new().shell(&format!(
        "echo 'data_dir: d' > own.yaml && truncate -s 1G own.yaml && ln -s /dev/zero other.yaml && \
         ulimit -d 65536 && ringgauge {QUERY}"
    ));
    assert!(ran.status == 2 && ran.stderr.contains("at most 1 MiB"), "{ran:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_past_its_limit_is_told_so_even_where_memory_runs_out_first() {
    let ran = crate::harness::Scratch::new().shell(&format!(
        "printf PAR1 > f && truncate -s 1025M f && ulimit -d 65536 && ringgauge {IMPORT}"
    ));
    assert!(ran.status == 2 && ran.stderr.contains("larger than 1 GiB"), "{ran:?}");
}

#[test]
fn env_files_listings_and_logic_have_limits() {
    refuses(ENV_FILE, format!("A=x\n{}", "A=$A$A\n".repeat(40)), "grows past 1 MiB");
    let copies = lines(10_000, |at| format!("B{at}=$A"));
    refuses(ENV_FILE, format!("A={}\n{copies}", "x".repeat(500_000)), "16 MiB in all");
    refuses("gates check --nccl 2.27.7 --nodes 1048577", "", "give 1 to 1048576");

    let nested = |count, row: &str| lines(count, |at| format!("{}{row}", "  ".repeat(at + 1)));
    refuses(MODEL, nested(20, "(0-999): 1000 x Block("), "more than 1,000,000,000 modules");
    refuses(MODEL, nested(300, "(a): Block("), "more than 256 deep");
    refuses(MODEL, lines(10_001, |at| format!("  ({at}): C{at}()")), "10,000 classes");

    refuses(LINT, "[".repeat(100_000), "limit of 64 levels");
    let doubling = lines(40, |at| format!("a{}: &a{0} [*a{at}, *a{at}]", at + 1));
    refuses(LINT, format!("a0: &a0 [x]\n{doubling}"), "aliases expand");

    refuses("lifecycle init --plan --ranks 1048577", "", "give 1 to 1048576");
    refuses("lifecycle init --plan --ranks 1048576 -s step-1", "", "too long");
}
