//! What a run without errors may claim.

use cuvet_ledger::Coverage;

use crate::analysis::Analysis;
use crate::explain::words::count;
use crate::trace::Ending;

const NEVER_USED_CUDA: &str = "the program never used CUDA, or ran it without cuvet's environment";

/// The reasons for which the run proves nothing. `ending` is `None` for a trace that stops short.
pub fn obstacles(analysis: &Analysis, ending: Option<Ending>) -> Vec<String> {
    let coverage = &analysis.coverage;
    // The agent sends a name, and the simulated device a whole sentence.
    let lacks = |what: &String| match what.contains("the simulated device") {
        true => what.clone(),
        false => format!("the simulated device lacks {what}"),
    };
    let mut reasons: Vec<_> = coverage.unsupported.iter().map(lacks).collect();
    if let Some(error) = coverage.failed_start.as_ref().filter(|_| analysis.devices.is_empty()) {
        reasons.push(format!("CUDA did not start ({error}); `--device sim` needs no GPU"));
    }
    if analysis.process_count == 0 && ending.is_some() && coverage.lost.is_empty() {
        match &analysis.setting.not_loadable {
            Some(reason) => reasons.push(format!("cuvet was not loaded, because {reason}")),
            None if analysis.is_cuda_optional => {}
            None => reasons.push(NEVER_USED_CUDA.into()),
        }
    }
    reasons.extend(coverage.lost.iter().cloned());
    for (pattern, _) in analysis.patterns.iter().filter(|(_, has_matched)| !**has_matched) {
        reasons.push(format!("`--kernel {pattern}` matched no kernel that was launched"));
    }
    // The headline and the status already say that a killed program did not finish.
    let is_cut_short = coverage.unfinished > 0 && matches!(ending, Some(Ending::Killed(_)));
    if coverage.covered() == 0 && coverage.launches > coverage.left_out && !is_cut_short {
        reasons.push("kernels ran, and no launch was checked".to_owned());
    }
    reasons
}

/// How the headline starts when there are neither errors nor obstacles.
pub fn clean(coverage: &Coverage, ending: Option<Ending>) -> String {
    match coverage.covered() {
        _ if matches!(ending, Some(Ending::Killed(_))) => {
            "nothing found before the program was killed".to_owned()
        }
        checked if checked == coverage.launches => "no errors".to_owned(),
        0 => "nothing found in the host's calls".to_owned(),
        checked => format!("nothing found in {}", count(checked, "launch")),
    }
}
