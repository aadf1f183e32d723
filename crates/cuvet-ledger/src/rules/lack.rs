//! Findings in a process that asked the simulated device for something it lacks.

use crate::finding::{Problem, Target};
use crate::refusal::BrokenLimit;
use crate::{Kind, Severity, Tick};

/// The call that failed at `lack` may have left a pointer unset or a buffer unwritten. A finding
/// that this could explain is only a warning, and the failure itself is no finding.
pub(crate) fn severity_after_lack(
    lack: Tick,
    kind: Kind,
    severity: Severity,
    problem: &Problem,
) -> Option<Severity> {
    let has_bounds = |target: &Target| matches!(target, Target::Freed(_) | Target::Outside { .. });
    let is_independent = match problem {
        Problem::Stale { .. } | Problem::Failed(_) | Problem::Fatal(_) => return None,
        Problem::Refusal(refusal) if refusal.limit == BrokenLimit::Unknown => return None,
        Problem::Kernel(fault) => {
            has_bounds(&fault.target) || fault.launch.as_ref().is_some_and(|it| it.tick < lack)
        }
        Problem::Operand(operand) => has_bounds(&operand.target),
        Problem::Transfer(transfer) => has_bounds(&transfer.target),
        _ => matches!(kind, Kind::DoubleFree | Kind::UseAfterFree | Kind::HostAccess),
    };
    Some(if is_independent { severity } else { Severity::Warning })
}
