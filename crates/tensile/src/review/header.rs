//! What TensileLite's readers demand of a file's top level.

use ringgauge_findings::{Finding, Severity};

use crate::logic::Logic;
use crate::yaml::{self, Encoding};

const REQUIRED: [&str; 5] =
    ["MinimumRequiredVersion", "ScheduleName", "ArchitectureName", "DeviceNames", "ProblemType"];

pub(super) fn check(logic: &Logic) -> Vec<Finding> {
    let finding = |severity, line, message: String, remedy: &str| {
        Finding::new(severity, "tensile.header", message, remedy)
            .at(logic.document.place().on_line(line))
    };
    let last_line = logic.document.line_of(logic.document.root().span().end);
    if let Some(message) = logic.truncation() {
        return vec![finding(
            Severity::Error,
            last_line,
            message,
            "Check whether the file is cut short.",
        )];
    }
    let has_table = matches!(logic.library_type(), Some("Equality" | "GridBased" | "Range"));
    let needed =
        REQUIRED.into_iter().chain(["IndexOrder", "ExactLogic"].into_iter().filter(|_| has_table));
    let missing = |name| {
        finding(
            Severity::Error,
            logic.slot(name).map_or(1, |slot| slot.line()),
            format!("{name} is missing"),
            "Add it.",
        )
    };
    let mut findings: Vec<_> =
        needed.filter(|name| logic.field(name).is_none()).map(missing).collect();

    // Old rocBLAS has a reader of its own, which asks for neither a type nor a shape.
    let is_rocblas = logic.is_list_layout() && logic.library_type().is_none();
    let severity = if is_rocblas { Severity::Warning } else { Severity::Error };
    if logic.library_type().is_none() {
        let message = "there is no LibraryType, which all but old rocBLAS demands".to_owned();
        findings.push(finding(
            severity,
            last_line,
            message,
            "Add it, if this is logic for hipBLASLt.",
        ));
    }
    if logic.is_list_layout() {
        findings.extend(first_bad_line(logic).map(|(line, shape)| {
            let message =
                format!("upstream reads the first four lines by pattern, and wants `{shape}` here");
            finding(
                severity,
                line,
                message,
                "Restore that shape, with nothing above it, not even a byte-order mark.",
            )
        }));
    }
    findings
}

fn first_bad_line(logic: &Logic) -> Option<(u64, &'static str)> {
    let lines: Vec<_> =
        yaml::lines(logic.document.text()).chain(std::iter::repeat("")).take(4).collect();
    let starts = |line: usize, start| lines[line].starts_with(start);
    let has_mark = logic.document.encoding() == Encoding::Utf8WithMark;
    let has_count = lines[2]
        .strip_prefix("- {Architecture: ")
        .and_then(|rest| rest.split_once(", CUCount: ")?.1.split_once('}'))
        .is_some_and(|(count, _)| count.parse::<u32>().is_ok());
    let checks = [
        (
            !has_mark
                && (starts(0, "- {MinimumRequiredVersion")
                    || starts(0, "- MinimumRequiredVersion:")),
            "- {MinimumRequiredVersion: 5.0.0}",
        ),
        (starts(1, "- "), "- SCHEDULE"),
        (starts(2, "- gfx") || has_count, "- gfx942` or `- {Architecture: gfx942, CUCount: 80}"),
        (starts(3, "- [Device"), "- [Device 0049, ...]"),
    ];
    (1..).zip(checks).find_map(|(line, (fits, shape))| (!fits).then_some((line, shape)))
}
