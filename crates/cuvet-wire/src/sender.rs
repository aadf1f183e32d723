//! The checked process's end of the wire.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use cuvet_ledger::event::{Event, Launch, Memory, Release};

use crate::mailbox::Mailbox;
use crate::mapping::Mapping;
use crate::packed;
use crate::ring::{EVENT_FRAME, MAILBOX_FRAME, Ring};

/// The collector keeps this file locked for as long as it listens.
pub(crate) const LISTENER_FILE: &str = "listener";
pub(crate) const RING_EXTENSION: &str = "ring";
const PAUSE: Duration = Duration::from_micros(200);
/// A collector that is busy for longer than this does not hold the program up.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Sender {
    ring: Mapping<Ring>,
    listener: File,
    stem: PathBuf,
    mailboxes: u32,
    body: Vec<u8>,
    abandoned: bool,
}

impl Sender {
    pub fn open(session: &Path) -> io::Result<Self> {
        let pid = std::process::id();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let stem = session.join(format!("{now}-{pid}"));
        let listener = File::open(session.join(LISTENER_FILE))?;
        let ring = Mapping::<Ring>::create(&stem)?;
        ring.pid.store(pid, Ordering::Relaxed);
        // The lock goes when the process does, however it ends.
        ring.file.lock()?;
        std::fs::rename(&stem, stem.with_extension(RING_EXTENSION))?;
        Ok(Self {
            ring,
            listener,
            stem,
            mailboxes: 0,
            body: Vec::with_capacity(1 << 16),
            abandoned: false,
        })
    }

    /// Waits while the ring is full, unless the collector has gone. An event of up to 64 KiB is
    /// sent without allocating, so a signal handler may send one.
    pub fn send(&mut self, event: &Event) {
        match *event {
            Event::Allocate {
                ref call,
                address,
                size,
                memory: Memory::PoolBlock,
                device,
                ref name,
            } => packed::block(call, address, size, device, name.as_deref())
                .write_with(|parts| self.write(parts)),
            Event::Free { ref call, address, size: None, how: Release::PoolBlock } => {
                packed::release(call, address).write_with(|parts| self.write(parts))
            }
            _ => {
                if let Ok(mut body) = postcard::to_extend(event, std::mem::take(&mut self.body)) {
                    self.write_frame(EVENT_FRAME, &body);
                    body.clear();
                    self.body = body;
                }
            }
        }
    }

    /// Sends a launch that has no arguments as if it had these, which are copied only once.
    pub fn send_launch(&mut self, launch: &Launch, arguments: &[u8]) {
        packed::launch(launch, arguments).write_with(|parts| self.write(parts));
    }

    pub fn new_mailbox(&mut self) -> io::Result<Mailbox> {
        self.mailboxes += 1;
        let path = self.stem.with_extension(format!("mailbox{}", self.mailboxes));
        let mailbox = Mailbox(Mapping::create(&path)?);
        self.write_frame(MAILBOX_FRAME, path.file_name().unwrap_or_default().as_encoded_bytes());
        Ok(mailbox)
    }

    /// Waits until the collector has acted on all that was sent, and `done` holds. The process's
    /// memory map is then still there for it to read.
    pub fn flush(&mut self, done: impl Fn() -> bool) {
        let (written, start) = (self.ring.written(), Instant::now());
        let handled = |ring: &Ring| ring.handled.0.load(Ordering::Acquire) >= written;
        while !(handled(&self.ring) && done()) && start.elapsed() < PATIENCE && self.pause() {}
    }

    fn write_frame(&mut self, tag: u8, body: &[u8]) {
        self.write([&(1 + body.len() as u32).to_le_bytes(), &[tag], body]);
    }

    #[inline(always)]
    fn write<const PARTS: usize>(&mut self, parts: [&[u8]; PARTS]) {
        if !self.abandoned && !self.ring.write(parts) {
            self.write_in_pieces(&parts);
        }
    }

    /// For a frame that goes round the ring's end, or must wait for room.
    #[cold]
    fn write_in_pieces(&mut self, parts: &[&[u8]]) {
        for mut rest in parts.iter().copied() {
            while !rest.is_empty() && !self.abandoned {
                let (piece, after) = rest.split_at(rest.len().min(self.ring.room()));
                if !piece.is_empty() && self.ring.write([piece]) {
                    rest = after;
                } else {
                    self.pause();
                }
            }
        }
    }

    /// Sleeps briefly; false once nobody listens.
    fn pause(&mut self) -> bool {
        self.abandoned |= self.listener.try_lock_shared().is_ok();
        if !self.abandoned {
            std::thread::sleep(PAUSE);
        }
        !self.abandoned
    }
}

#[cfg(test)]
mod tests {
    use cuvet_ledger::event::Call;

    use super::*;
    use crate::Collector;

    fn call() -> Call {
        Call { name: "cuLaunchKernel".into(), thread: 70_000, stack: 3 }
    }

    fn connected() -> (tempfile::TempDir, Sender, impl FnMut() -> Vec<Event>) {
        let session = tempfile::tempdir().unwrap();
        let mut collector = Collector::new(session.path()).unwrap();
        let sender = Sender::open(session.path()).unwrap();
        (session, sender, move || {
            let mut got = Vec::new();
            collector.poll(|_, event| got.push(event)).unwrap();
            got
        })
    }

    #[test]
    fn a_launch_arrives_with_the_arguments_that_were_sent_beside_it() {
        let (_session, mut sender, mut receive) = connected();
        // Enough to go round the ring.
        for size in [0, 1, 127, 128, 4096].repeat(500) {
            let launch = Launch {
                id: 9 << 32 | size,
                call: call(),
                kernel: 1,
                device: 2,
                stream: u64::MAX - 1,
                grid: [300, 4, 5],
                block: [32, 6, 7],
                shared_bytes: 8,
                stack_limit: 1024,
                rewritten: size == 1,
                arguments: Vec::new(),
            };
            let arguments = Vec::from_iter((0..size).map(|it| it as u8));
            sender.send_launch(&launch, &arguments);
            assert_eq!(receive(), [Event::Launch(Launch { arguments, ..launch })]);
        }
    }

    #[test]
    fn allocations_and_frees_arrive_as_they_were_sent() {
        let (_session, mut sender, mut receive) = connected();
        let (address, size, mut events) = (0x7F12_0000_0200, 5 << 32 | 6, Vec::new());
        for memory in [Memory::PoolBlock, Memory::Device] {
            for name in [None, Some(""), Some("größe[8, 3]")] {
                let (call, name) = (call(), name.map(String::from));
                events.push(Event::Allocate { call, address, size, memory, device: 2, name });
            }
        }
        for how in [Release::PoolBlock, Release::Unmap] {
            events.extend([None, Some(size)].map(|size| Event::Free {
                call: call(),
                address,
                size,
                how,
            }));
        }
        events.iter().for_each(|event| sender.send(event));
        assert_eq!(receive(), events);
    }
}
