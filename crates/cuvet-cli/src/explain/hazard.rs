//! Races between streams, and uses of unwritten bytes.

use cuvet_ledger::Buffer;
use cuvet_ledger::event::Unchecked;
use cuvet_ledger::hazard::{Act, Culprit, Hazard, Party, Race, StreamName, UnwrittenUse, Use};

use super::address::buffer_noun;
use super::diagnostic::Role;
use super::framework::Framework;
use super::place::quoted;
use super::words::{bytes, number, triple};
use super::writer::{Writer, operation};
use crate::symbols::Frame;

/// "bytes 512 to 1,023", counted from the buffer's start where there is one.
fn span((start, end): (u64, u64), buffer: Option<&Buffer>) -> String {
    let Some(buffer) = buffer else {
        return format!("{} at {start:#x}", bytes(end.saturating_sub(start)));
    };
    let [first, last] = [start, end.min(buffer.end()).saturating_sub(1)]
        .map(|address| number(address.saturating_sub(buffer.address)));
    if first == last { format!("byte {first}") } else { format!("bytes {first} to {last}") }
}

fn noun(buffer: Option<&Buffer>) -> String {
    buffer.map_or("memory".into(), |buffer| buffer_noun(buffer, buffer.size))
}

fn name(culprit: &Culprit) -> String {
    match culprit {
        Culprit::Kernel { call, kernel, .. } if kernel.unchecked == Some(Unchecked::Closed) => {
            format!("`{}`", call.name)
        }
        Culprit::Kernel { kernel, .. } => quoted(&kernel.name),
        Culprit::Call(call) => format!("`{}`", call.name),
        Culprit::Host(_) => "the host".into(),
    }
}

fn verbs(act: Act) -> (&'static str, &'static str) {
    match act {
        Act::Reads => ("reads", "reading"),
        Act::Writes => ("writes", "writing"),
        Act::Allocates => ("allocates", "allocating"),
        Act::Frees => ("frees", "freeing"),
    }
}

pub(super) fn role_of(how: Use) -> &'static str {
    match how {
        Use::Arithmetic | Use::Operand => "in arithmetic",
        Use::Address => "in an address",
        Use::Branch => "in a branch",
        Use::Atomic => "in an atomic operation",
        Use::Load(_) | Use::MachineCode { .. } => "",
    }
}

fn on(party: &Party<Culprit>) -> String {
    match party.stream {
        None => String::new(),
        Some(StreamName::Graph) => " in a graph".into(),
        Some(StreamName::Legacy) => " on the default stream".into(),
        Some(StreamName::PerThread) => " on its thread's default stream".into(),
        Some(StreamName::Numbered(number)) => format!(" on stream {number}"),
    }
}

impl Writer<'_> {
    pub(super) fn hazard(&mut self, hazard: &Hazard) {
        match hazard {
            Hazard::Race(race, buffer, is_reused) => self.race(race, buffer.as_ref(), *is_reused),
            Hazard::Unwritten(found, buffer) => self.unwritten_use(found, buffer.as_ref()),
        }
    }

    fn frames_of(&mut self, culprit: &Culprit) -> Vec<Frame> {
        match culprit {
            Culprit::Kernel { launch: Some(launch), .. } => self.launch_frames(launch),
            Culprit::Kernel { call, .. } | Culprit::Call(call) | Culprit::Host(call) => {
                self.symbols.host_frames(&call.stack)
            }
        }
    }

    /// "`fill`, launched at solver.cu:13".
    fn introduce(&mut self, culprit: &Culprit) -> String {
        let frames = self.frames_of(culprit);
        let verb = match culprit {
            Culprit::Kernel { launch: Some(launch), .. } => {
                format!(", launched{}", operation(launch, &frames))
            }
            Culprit::Kernel { .. } => ", launched".to_owned(),
            Culprit::Call(_) | Culprit::Host(_) => String::new(),
        };
        let role =
            if matches!(culprit, Culprit::Kernel { .. }) { Role::Launch } else { Role::Call };
        let at = self.kept_at(role, format!("the access by {}", name(culprit)), frames);
        format!("{}{verb}{at}", name(culprit))
    }

    fn race(
        &mut self,
        Race { earlier, later, bytes }: &Race<Culprit>,
        buffer: Option<&Buffer>,
        is_reused: bool,
    ) {
        let (first, second) = (name(&earlier.actor), name(&later.actor));
        let ((did, doing), (does, _)) = (verbs(earlier.act), verbs(later.act));
        self.out.message =
            format!("{second} {does} {} while {first} may still be {doing} it", noun(buffer));
        self.out.label = format!("{does} {}{}", span(*bytes, buffer), on(later));
        self.out.stack = self.frames_of(&later.actor);
        self.out.address = Some(bytes.0);
        let other = self.introduce(&earlier.actor);
        self.note(format!("nothing orders it after {other}, which {did} them{}", on(earlier)));
        if let Some(buffer) = buffer {
            let origin = self.origin(buffer);
            self.note(origin);
            self.out.buffer = Some(buffer.clone());
        }
        if is_reused {
            self.note(
                "the earlier access was to an older buffer at this address, since freed".to_owned(),
            );
        }
        let framework = Framework::of([&later.actor, &earlier.actor], buffer);
        if let Some(framework) = framework.filter(|_| later.stream != Some(StreamName::Graph)) {
            self.out.help = Some(framework.fix_for_race(later.stream, is_reused).into());
            return;
        }
        self.out.help = Some(match later.stream {
            None => format!("wait for {first} first, with `cudaStreamSynchronize` or an event"),
            Some(StreamName::Graph) if earlier.stream == later.stream => {
                "order the two with an edge, or with an event while the graph is captured".into()
            }
            Some(_) => format!(
                "call `cudaEventRecord`{} after {first}, and `cudaStreamWaitEvent`{} before {second}",
                on(earlier),
                on(later)
            ),
        });
    }

    fn unwritten_use(&mut self, found: &UnwrittenUse<Culprit>, buffer: Option<&Buffer>) {
        let (user, noun) = (name(&found.actor), noun(buffer));
        let role = role_of(found.how);
        self.out.message = match found.how {
            Use::MachineCode { is_used: true, .. } => {
                format!("{user} uses an unwritten value from {noun}")
            }
            Use::MachineCode { .. } => {
                format!("{user} loads an unwritten value from {noun}, and may use it")
            }
            Use::Load(size) => format!("{user} reads {} of {noun} that nothing wrote", bytes(size)),
            _ => format!("{user} uses an unwritten value from {noun} {role}"),
        };
        self.out.address = found.source.map(|(start, _)| start);
        let site = match found.how {
            Use::MachineCode { site, .. } => Some(site),
            _ => found.place.map(|(site, ..)| site),
        };
        match (&found.actor, site) {
            (Culprit::Kernel { kernel, launch, .. }, Some(site)) => {
                let site = kernel.sites.get(site as usize).map_or(&[][..], |site| &site.frames);
                let module = kernel.module.as_deref();
                let frames = self.symbols.device_frames(site, &kernel.files, module);
                let thread = found.place.map(|(_, thread, block)| (thread, block));
                self.out.label = thread.map_or("loaded here".into(), |(thread, block)| {
                    format!("thread {} of block {}", triple(thread), triple(block))
                });
                (self.out.unit, self.out.thread) = ("launch", thread);
                (self.out.kernel, self.out.module) =
                    (Some(kernel.name.clone()), kernel.module.clone());
                let launched = self.introduce(&found.actor);
                self.note(format!("in {launched}"));
                self.locate_in_kernel(frames, launch.as_deref());
            }
            _ => {
                self.out.label = "read here".into();
                self.out.stack = self.frames_of(&found.actor);
            }
        }
        self.note(match found.source {
            Some(source) => format!("nothing gave a value to {}", span(source, buffer)),
            None => "the kernel copied it from one of several unwritten ranges".into(),
        });
        buffer.inspect(|buffer| self.note_buffer(buffer));
        for (written, writer) in &found.writes {
            let writer = self.introduce(writer);
            self.note(format!("{}: written by {writer}", span(*written, buffer)));
        }
    }
}
