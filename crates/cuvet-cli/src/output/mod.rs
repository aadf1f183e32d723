//! What a run leaves for people and programs to read.

mod files;
mod html;
mod json;
mod outcome;
pub mod paths;
mod rules;
mod sarif;
pub mod summary;
mod unchecked;
mod verdict;

pub use files::{ReportFiles, Reports, refuse_overwriting};
pub use outcome::Outcome;

use crate::analysis::Analysis;
use crate::trace::Ending;

/// Ends the analysis, and reads all that the reports need from the program's files. `trouble` is
/// what went wrong around the analysis.
pub fn conclude(analysis: &mut Analysis, ending: Option<Ending>, trouble: Vec<String>) -> Outcome {
    let outcome = Outcome::new(analysis, ending, trouble);
    if outcome.usage.is_some() {
        html::look_up_sources(analysis);
    }
    outcome
}
