//! Races and uses of unwritten bytes: names their sides and their buffers.

use crate::finding::Problem;
use crate::hazard::{Actor, Culprit, Hazard, Party, Race, UnwrittenUse, Use};
use crate::{Kind, Ledger, Limitation, Severity, Tick};

impl Ledger {
    fn culprit(&mut self, actor: Actor) -> Culprit {
        match actor {
            Actor::Kernel { call, kernel, launch } => {
                let launch = self.history.find(launch).map(|launch| Box::new(launch.clone()));
                match (self.stacks.site(call), self.kernels.get(&kernel).cloned()) {
                    (call, Some(kernel)) => Culprit::Kernel { call, kernel, launch },
                    (call, None) => Culprit::Call(call),
                }
            }
            Actor::Call(call) => Culprit::Call(self.stacks.site(call)),
            Actor::Host(call) => Culprit::Host(self.stacks.site(call)),
        }
    }

    /// When an access was queued, which is at `latest` or before. The agent may judge it much later.
    fn tick_of(&self, culprit: &Culprit, latest: Tick) -> Tick {
        match culprit {
            Culprit::Kernel { launch: Some(launch), .. } => launch.tick,
            Culprit::Call(call) => self.history.last_transfer_by(call, latest).unwrap_or(latest),
            _ => latest,
        }
    }

    pub(crate) fn race(&mut self, Race { earlier, later, bytes }: Race) {
        let [earlier, later] = [earlier, later].map(|Party { actor, act, stream }| Party {
            actor: self.culprit(actor),
            act,
            stream,
        });
        if !is_excused(&earlier.actor) && !is_excused(&later.actor) {
            let tick = self.tick_of(&later.actor, self.tick);
            let (stack, buffer) = (later.actor.stack(), self.buffers.innermost_then(bytes.0, tick));
            let is_reused =
                buffer.as_ref().is_some_and(|it| it.born > self.tick_of(&earlier.actor, tick));
            let hazard = Hazard::Race(Race { earlier, later, bytes }, buffer, is_reused);
            let problem = Problem::Hazard(hazard.into());
            self.report_call(Kind::StreamRace, Severity::Error, stack, problem);
        }
    }

    pub(crate) fn unwritten_use(&mut self, found: UnwrittenUse) {
        let UnwrittenUse { actor, how, place, source, writes } = found;
        let actor = self.culprit(actor);
        if !is_excused(&actor) {
            let writes = writes.into_iter().map(|(bytes, by)| (bytes, self.culprit(by))).collect();
            let tick = self.tick_of(&actor, self.tick);
            let buffer = source.and_then(|(at, _)| self.buffers.innermost_then(at, tick));
            if buffer.as_ref().is_some_and(|buffer| self.jumps.has_arrived_at(buffer)) {
                return self.limit(Limitation::UninitReachedByOffset);
            }
            let stack = actor.stack();
            let hazard =
                Hazard::Unwritten(UnwrittenUse { actor, how, place, source, writes }, buffer);
            let problem = Problem::Hazard(hazard.into());
            let severity = match how {
                Use::MachineCode { is_used: false, .. } => Severity::Warning,
                _ => Severity::Error,
            };
            self.report_call(Kind::UninitializedRead, severity, stack, problem);
        }
    }
}

impl Culprit {
    fn stack(&self) -> crate::Stack {
        let (Culprit::Kernel { call, .. } | Culprit::Call(call) | Culprit::Host(call)) = self;
        call.stack.clone()
    }
}

/// Whether the access is the effect of an earlier fault, or is in a launch that was left out.
fn is_excused(culprit: &Culprit) -> bool {
    matches!(culprit, Culprit::Kernel { launch: Some(launch), .. } if launch.faulted || launch.is_left_out())
}
