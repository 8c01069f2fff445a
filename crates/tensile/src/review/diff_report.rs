//! What [`Diff`](super::Diff) found, and how it reads.

use std::fmt;

use ringgauge_findings::Finding;
use serde::{Serialize, Serializer};

use crate::value::Value;

/// A longer value, such as a decision tree, is cut in text. JSON has it whole.
const WIDEST_VALUE: usize = 200;
const SIZES_SHOWN: usize = 8;

/// The differences between two files or trees. It displays as the whole report.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DiffReport {
    pub(super) files_compared: usize,
    pub(super) files: Vec<FileDiff>,
    pub(super) findings: Vec<Finding>,
}

impl DiffReport {
    /// How many logic files, or pairs of them, were looked at.
    pub fn files_compared(&self) -> usize {
        self.files_compared
    }

    /// Those that differ.
    pub fn files(&self) -> &[FileDiff] {
        &self.files
    }

    /// A warning for each file that is no logic, and an error for each that could not be read.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

/// How one file differs. If only one side has the file, all the lists are empty.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FileDiff {
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
    pub(super) header: Vec<Change>,
    pub(super) removed: Vec<SolutionRef>,
    pub(super) added: Vec<SolutionRef>,
    pub(super) changed: Vec<ChangedSolution>,
    pub(super) winners: Vec<WinnerChange>,
}

impl FileDiff {
    /// The old file's path.
    pub fn old_path(&self) -> Option<&str> {
        self.old.as_deref()
    }

    /// The new file's path.
    pub fn new_path(&self) -> Option<&str> {
        self.new.as_deref()
    }

    /// Changes outside the solutions and the table.
    pub fn header(&self) -> &[Change] {
        &self.header
    }

    /// Solutions that only the old file has.
    pub fn removed(&self) -> &[SolutionRef] {
        &self.removed
    }

    /// Solutions that only the new file has.
    pub fn added(&self) -> &[SolutionRef] {
        &self.added
    }

    /// Solutions that differ in a few parameters.
    pub fn changed(&self) -> &[ChangedSolution] {
        &self.changed
    }

    /// Sizes that came, went, or moved to another solution.
    pub fn winners(&self) -> &[WinnerChange] {
        &self.winners
    }
}

/// One parameter's two values, after defaults.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) new: Option<Value>,
}

impl Change {
    /// The parameter.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its old value, if it had one.
    pub fn old_value(&self) -> Option<&Value> {
        self.old.as_ref()
    }

    /// Its new value, if it has one.
    pub fn new_value(&self) -> Option<&Value> {
        self.new.as_ref()
    }
}

/// Where to find a solution in its file.
#[derive(Clone, Debug, Serialize)]
pub struct SolutionRef {
    pub(super) solution_index: i64,
    pub(super) position: usize,
    pub(super) line: u64,
    pub(super) name: Option<String>,
}

impl SolutionRef {
    /// What the file's table calls it.
    pub fn solution_index(&self) -> i64 {
        self.solution_index
    }

    /// Its place among the solutions, from 0.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Its first line.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Its `SolutionNameMin`.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

/// A solution before and after.
#[derive(Clone, Debug, Serialize)]
pub struct ChangedSolution {
    pub(super) old: SolutionRef,
    pub(super) new: SolutionRef,
    pub(super) parameters: Vec<Change>,
    pub(super) sizes: Sizes,
}

impl ChangedSolution {
    /// In the old file.
    pub fn old_solution(&self) -> &SolutionRef {
        &self.old
    }

    /// In the new file.
    pub fn new_solution(&self) -> &SolutionRef {
        &self.new
    }

    /// Only the parameters that differ.
    pub fn parameters(&self) -> &[Change] {
        &self.parameters
    }

    /// The sizes that it serves in both.
    pub fn sizes(&self) -> impl ExactSizeIterator<Item = &[i64]> {
        self.sizes.iter()
    }
}

/// Held flat, as one solution can serve most of a large table.
#[derive(Clone, Debug, Default)]
pub(super) struct Sizes {
    numbers: Vec<i64>,
    ends: Vec<usize>,
}

impl Sizes {
    pub(super) fn push(&mut self, size: &[i64]) {
        self.numbers.extend_from_slice(size);
        self.ends.push(self.numbers.len());
    }

    fn iter(&self) -> impl ExactSizeIterator<Item = &[i64]> {
        let start = |at: usize| at.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.ends.len()).map(move |at| &self.numbers[start(at)..self.ends[at]])
    }
}

impl Serialize for Sizes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

/// A size, and the `SolutionIndex` that serves it on each side: none, one, or if the size is
/// repeated, several.
#[derive(Clone, Debug, Serialize)]
pub struct WinnerChange {
    pub(super) size: Vec<i64>,
    pub(super) old: Vec<i64>,
    pub(super) new: Vec<i64>,
}

impl WinnerChange {
    /// The table row's numbers.
    pub fn size(&self) -> &[i64] {
        &self.size
    }

    /// In the old file.
    pub fn old_indices(&self) -> &[i64] {
        &self.old
    }

    /// In the new file.
    pub fn new_indices(&self) -> &[i64] {
        &self.new
    }
}

impl fmt::Display for DiffReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| writeln!(f, "{file}"))?;
        if self.files.is_empty() {
            return write!(f, "diff: no difference in {} file(s).", self.files_compared);
        }
        let total = |count: fn(&FileDiff) -> usize| self.files.iter().map(count).sum::<usize>();
        write!(
            f,
            "diff: {} of {} file(s) differ: {} solution(s) added, {} removed, {} changed; {} size(s) changed winner.",
            self.files.len(),
            self.files_compared,
            total(|file| file.added.len()),
            total(|file| file.removed.len()),
            total(|file| file.changed.len()),
            total(|file| file.winners.len())
        )
    }
}

impl fmt::Display for FileDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.old, &self.new) {
            (Some(old), Some(new)) => write!(f, "--- {old}\n+++ {new}")?,
            (Some(old), None) => write!(f, "removed file {old}")?,
            (None, new) => write!(f, "added file {}", new.as_deref().unwrap_or_default())?,
        }
        self.header.iter().try_for_each(|change| write!(f, "\nheader {change}"))?;
        for (verb, solutions) in [("removed", &self.removed), ("added", &self.added)] {
            for solution in solutions {
                write!(f, "\n{verb} solution {solution}")?;
                solution.name.iter().try_for_each(|name| write!(f, " {name}"))?;
            }
        }
        for ChangedSolution { old, new, parameters, sizes } in &self.changed {
            write!(f, "\nchanged solution {old} -> {new}")?;
            parameters.iter().try_for_each(|change| write!(f, "\n  {change}"))?;
            let count = sizes.iter().len();
            if count > 0 {
                write!(f, "\n  serves {count} size(s):")?;
                sizes.iter().take(SIZES_SHOWN).try_for_each(|size| write!(f, " {size:?}"))?;
                f.write_str(if count > SIZES_SHOWN { " ..." } else { "" })?;
            }
        }
        let named = |indices: &[i64]| match indices {
            [] => "none".to_owned(),
            _ => format!(
                "solution {}",
                indices.iter().map(i64::to_string).collect::<Vec<_>>().join(" and ")
            ),
        };
        self.winners.iter().try_for_each(|WinnerChange { size, old, new }| {
            write!(f, "\nsize {size:?}: {} -> {}", named(old), named(new))
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|value| {
            let mut text =
                value.as_ref().map_or("(absent)".to_owned(), |value| value.quoted().to_string());
            if text.len() > WIDEST_VALUE {
                text.replace_range(text.floor_char_boundary(WIDEST_VALUE).., "...");
            }
            text
        });
        write!(f, "{}: {old} -> {new}", self.name)
    }
}

impl fmt::Display for SolutionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", self.solution_index, self.line)
    }
}
