//! Models inside logs, and files that hold none.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringgauge_graphs::{Model, Request};

use crate::{assert_says, checked, fixture};

const BLOCKS: &str = "T5ForConditionalGeneration,T5Block,Linear,ModuleList";

fn t5() -> String {
    fixture("models/t5.print.txt").trim_end().to_owned()
}

/// Each rank prints each line in turn.
fn interleaved(ranks: u32, dress: impl Fn(u32, &str) -> String) -> String {
    t5().lines().flat_map(|line| (0..ranks).map(|rank| dress(rank, line))).collect()
}

#[test]
fn a_listing_reads_alike_inside_any_log() {
    let read = |log: &[u8]| {
        let report = checked(log, &Request::new(BLOCKS));
        (report.found, report.findings)
    };
    let (model, noise) =
        (t5(), "{'lr': 1}\nArguments(\nseed=1,\n)\nx.py:1: Warning\n  warnings.warn(\n");
    let logs = [
        format!("{noise}[INFO] Model: {model}\nAdamW (\n  lr: 1\n)\nstep 1 (done)"),
        format!("{model}\n{model}{model}\n\n"),
        interleaved(3, |rank, line| format!("[rank{rank}]: {line}\r\n")),
        interleaved(100, |rank, line| format!("{:2}: {line}\n", 99 - rank)),
        interleaved(2, |rank, line| format!("[default{rank}]:{line}\n[default{rank}]:loss 1\n")),
        interleaved(2, |rank, line| format!("\x1b[36m(Worker pid={rank})\x1b[0m {line}\n")),
        interleaved(1, |_, line| format!("2026-01-02 03:04:05,678 - train - INFO - {line}\n")),
        interleaved(1, |_, line| format!("I1225 10:10:31.676000 293 train.py:38] {line}\n")),
    ];
    for log in logs {
        assert_eq!(read(log.as_bytes()), read(model.as_bytes()), "{log:.300}");
    }
    let utf16 = "\u{feff}".encode_utf16().chain(model.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_eq!(read(&utf16.collect::<Vec<_>>()), read(model.as_bytes()));
}

#[test]
fn what_the_text_leaves_in_doubt_is_said() {
    let (model, request) = (t5(), Request::new("T5Block"));
    assert_says(&checked(&model[..2000], &request).findings, "model.cut", &["may be low"]);
    let both = checked(format!("{model}\n{}", fixture("models/mamba.print.txt")), &request);
    assert_says(&both.findings, "model.several", &["model:1"]);
    assert_eq!(both.found["T5Block"], 6);
    let custom = checked(fixture("models/toy_custom_repr.print.txt"), &request);
    assert_says(&custom.findings, "model.opaque", &["1 module"]);
}

#[test]
fn other_files_and_hostile_ones_get_a_clear_message() {
    let nested = |depth: usize, row: &str| -> String {
        (1..=depth).fold("Net(\n".to_owned(), |text, at| text + &"  ".repeat(at) + row + "\n")
    };
    for (text, words) in [
        ("epoch 1\nloss 2".to_owned(), "no module listing"),
        (String::new(), "no module listing"),
        ("PK\x03\x04".into(), "checkpoint"),
        (r#"[{"name": "", "class": "Net"}"#.into(), "not valid JSON"),
        (r#"[{"name": "", "class": "Net"}, {"name": "a"}]"#.into(), "entry 2"),
        (r#"["a.weight"]"#.into(), "entry 1"),
        (r#"[["a", "Linear."]]"#.into(), "entry 1"),
        ("[]".into(), "no modules"),
        ("[".repeat(100_000), "not valid JSON"),
        ("[".repeat(100_000) + &"]".repeat(100_000), "entry 1"),
        (r#"{"": "Net", "a": 1}"#.into(), "entry 2"),
        (format!(r#"[["", "{}"]]"#, "A".repeat(257)), "longer than 256 bytes"),
        (interleaved(2, |_, line| format!("{line}\n")), "ranks print at once"),
        (nested(300, "(a): A("), "line 258: modules are nested"),
        (nested(9, "(0-9): 99999999999999999999999 x A("), "line 2: the repeat counts"),
    ] {
        let error = Model::read("model", text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with("model: ") && error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn nested_repeats_multiply(repeats in prop::collection::vec(2..40u64, 1..6)) {
        let mut text = "Net(\n".to_owned();
        for (depth, count) in (1..).zip(&repeats) {
            let class = if depth == repeats.len() { "Block" } else { "ModuleList" };
            text += &format!("{}(0-{}): {count} x {class}(\n", "  ".repeat(depth), count - 1);
        }
        let found = checked(text + ")", &Request::new("Block")).found;
        prop_assert_eq!(found["Block"], repeats.iter().product::<u64>());
    }

    #[test]
    fn no_text_panics(text in r"(\(|\)|\): |  |\n|é|A|0-1|2 x |\[rank1\]:|File \x22|\x22, line |W1225 |\]|skipping cudagraphs due to ){0,40}") {
        let error = Model::read("model", text.as_bytes()).err();
        prop_assert!(error.is_none_or(|error| error.to_string().starts_with("model: ")));
        crate::explained(&text);
    }
}
