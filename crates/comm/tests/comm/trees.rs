//! Reading data trees, and choosing among their tables.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{DictionaryArray, Float32Array, Int32Array};
use ringgauge_comm::{Catalog, Fabric, Library, Sources};

use crate::support::*;

fn custom(folder: &str) -> String {
    format!("{folder}/custom_allreduce_perf.parquet")
}

fn with_oneccl() -> Tree {
    let tree = Tree::new(&SYSTEM_FILE.replace("'2.0'", "'2.0', oneccl_version: '1.0'"));
    tree.add(ONECCL, table(&[(4, 1024, 2.0), (8, 1024, 5.0)]));
    tree
}

#[test]
fn all_110_tables_are_built_in() {
    let systems = BUILTIN.system_names().map(|name| BUILTIN.open(name).unwrap());
    let in_use: usize = systems.map(|system| system.tables().unwrap().len()).sum();
    let misplaced = ringgauge_comm::audit::tables(&[BUILTIN.open("b300_sxm").unwrap()]);
    assert_eq!(
        in_use + codes(&misplaced).iter().filter(|code| **code == "table.misplaced").count(),
        110
    );
    assert_eq!(Catalog::snapshot(BUILTIN.name()).unwrap().name(), BUILTIN.name());
    assert_says(BUILTIN.open("h100_smx"), "did you mean `h100_sxm`");
    assert_says(
        BUILTIN.open_with("h100_sxm", &Sources::new().nccl_version("2.1")),
        "it has 2.23, 2.27.3",
    );
}

#[test]
fn oneccl_answers_only_where_nccl_has_no_data_and_says_so() {
    let tree = with_oneccl();
    assert_eq!(tree.ask("gpus=4", 1024.0).unwrap().latency_ms(), 2.0);
    tree.add(NCCL, table(&[(4, 1024, 1.0)]));
    for model in ["aisimulate", "calibrated"] {
        for (gpus, latency_ms, library) in [(4, 1.0, Library::Nccl), (8, 5.0, Library::OneCcl)] {
            let estimate = tree.ask(&format!("gpus={gpus} model={model}"), 1024.0).unwrap();
            assert_eq!(
                (estimate.latency_ms(), estimate.source().unwrap().library()),
                (latency_ms, library)
            );
        }
    }
}

#[test]
fn a_corrupt_table_is_an_error_about_that_file_and_only_when_needed() {
    let tree = with_oneccl();
    tree.create(NCCL).write_all(b"PAR1 not really PAR1").unwrap();
    for words in ["mode=silicon", "mode=hybrid", "mode=empirical", "model=calibrated"] {
        let error = tree.ask(&format!("gpus=4 {words}"), 1024.0).unwrap_err();
        assert!(error.is_bad_file() && error.to_string().contains("nccl_perf.parquet"), "{error}");
    }
    assert_eq!(tree.ask("gpus=4 library=oneccl", 1024.0).unwrap().latency_ms(), 2.0);
}

#[test]
fn bad_values_name_their_row_and_bad_figures_their_key() {
    let tree = Tree::new(SYSTEM_FILE);
    for latency in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        tree.add(NCCL, table(&[(2, 8, 1.0), (2, 16, latency)]));
        assert_says(tree.ask("gpus=2", 8.0), "row 2: latency");
    }
    assert_says(tree.add(NCCL, table(&[(2, -8, 1.0)])).ask("gpus=2", 8.0), "row 1: message_size");
    assert_says(
        tree.add(NCCL, table(&[(2, 8, 1.0)])[1..].to_vec()).ask("gpus=2", 8.0),
        "no column op_name",
    );
    for (from, to, words) in [
        ("50e9", "0", "inter_node_bw"),
        ("400e9", ".nan", "intra_node_bw"),
        ("node: 8", "node: 0", "gpus_per_node"),
        ("}\nmisc", "\nmisc", "own.yaml:"),
    ] {
        assert_says(Tree::new(&SYSTEM_FILE.replace(from, to)).resolve("gpus=2"), words);
    }
}

#[test]
fn narrow_and_dictionary_columns_load() {
    let tree = Tree::new(&format!("\u{feff}{}", SYSTEM_FILE.replace('\n', "\r\n")));
    let mut columns = table(&[(2, 1024, 1.0)]);
    columns[0].1 = Arc::new(DictionaryArray::<Int8Type>::from_iter(["all_reduce"]));
    columns[3].1 = Arc::new(Int32Array::from(vec![1024]));
    columns[4].1 = Arc::new(Float32Array::from(vec![1.5]));
    assert_eq!(tree.add(NCCL, columns).ask("gpus=2", 1024.0).unwrap().latency_ms(), 1.5);
    let system = tree.catalog().open("own").unwrap();
    assert_eq!(
        (system.hardware().fabric(), system.hardware().has_nvswitch()),
        (Fabric::InfiniBand, None)
    );
}

#[test]
fn eager_rows_are_kept_by_the_system_and_not_by_its_path() {
    let rows = || {
        with(table(&[(2, 8, 9.0), (2, 8, 1.0)]), texts("backend", &["vllm_eager", "vllm_graph"]))
    };
    for (extra, expected) in
        [("", 1.0), (", keep_eager_rows: true", 9.0), (", oneccl_version: '1'", 9.0)]
    {
        let tree = Tree::new(&SYSTEM_FILE.replace("'2.0'", &format!("'2.0'{extra}")));
        tree.add(&custom("b60/vllm/1.0"), rows());
        assert_eq!(tree.ask("gpus=2 backend=vllm", 8.0).unwrap().latency_ms(), expected);
    }
}

#[test]
fn older_versions_fill_in_point_by_point_and_the_answer_names_its_file() {
    let tree = Tree::new(SYSTEM_FILE);
    tree.add(&custom("comm/vllm/0.11.0"), table(&[(2, 64, 99.0)]));
    tree.add(&custom("comm/vllm/0.10.0"), table(&[(2, 8, 1.0), (2, 8, 2.0)]));
    tree.add(&custom("comm/vllm/0.10.0rc1"), table(&[(2, 16, 98.0)]));
    tree.create("comm/vllm/0.10.0rc1/INCOMPLETE.txt");
    tree.add(&custom("vllm/0.9.2"), table(&[(2, 8, 3.0), (2, 16, 4.0)]));
    tree.add(&custom("comm/vllm/0.9.1"), table(&[(2, 16, 5.0), (4, 8, 6.0)]));
    tree.add(&custom("comm/vllm/nightly"), table(&[(2, 32, 97.0)]));
    tree.create("gemm/vllm/0.9.5/gemm_perf.parquet");

    let answer = |words: &str, elements| {
        let estimate =
            tree.ask(&format!("backend=vllm backend_version=0.10.0 gpus=2 {words}"), elements)?;
        Ok((estimate.latency_ms(), estimate.source().unwrap().file().to_owned()))
    };
    let from = |latency_ms, folder| (latency_ms, custom(&format!("data/own/{folder}")));
    assert_eq!(answer("", 8.0).unwrap(), from(1.0, "comm/vllm/0.10.0"));
    assert_eq!(answer("", 16.0).unwrap(), from(4.0, "vllm/0.9.2"));
    assert_eq!(answer("", 64.0).unwrap(), from(16.0, "vllm/0.9.2"));
    assert_eq!(answer("gpus=4", 8.0).unwrap(), from(6.0, "comm/vllm/0.9.1"));
    assert_eq!(answer("no_reuse=true", 16.0).unwrap(), from(2.0, "comm/vllm/0.10.0"));
    let reused = answer("mode=empirical reuse=true no_reuse=false gpus=4", 8.0);
    assert_eq!(reused.unwrap(), from(6.0, "comm/vllm/0.9.1"));
    assert_eq!(answer("backend_version=0.9.5", 8.0).unwrap(), from(3.0, "vllm/0.9.2"));
    assert_says(answer("backend_version=0.9.5 no_reuse=true", 8.0), "no custom all-reduce rows");
    assert_says(answer("backend_version=0.10.0rc1", 8.0), "no vllm version");
    assert_eq!(tree.ask("backend=vllm gpus=2", 64.0).unwrap().latency_ms(), 99.0);
}

#[test]
fn an_explicit_list_of_tables_is_read_in_order_through_its_kernel_filters() {
    let tree = Tree::new(SYSTEM_FILE);
    let [first, second] = ["comm/vllm/1", "comm/trtllm/1"].map(custom);
    tree.add(
        &first,
        with(table(&[(2, 8, 1.0), (2, 16, 2.0)]), texts("kernel_source", &["a", "b"])),
    );
    tree.add(&second, table(&[(2, 8, 3.0), (2, 16, 4.0)]));
    let words =
        format!("gpus=2 tables=data/own/{first}|b+c;{}/data/own/{second}", tree.root().display());
    assert_eq!(
        [8.0, 16.0].map(|elements| tree.ask(&words, elements).unwrap().latency_ms()),
        [3.0, 2.0]
    );
    assert_says(tree.ask("gpus=2 tables=absent.parquet", 8.0), "absent.parquet: no such file");
    assert_says(tree.ask("gpus=2 library=custom", 8.0), "needs a backend; own has trtllm, vllm");
}
