//! The checked process's end of the wire.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use cuvet_ledger::event::{Event, Launch};
use postcard::ser_flavors::Flavor;

use crate::mailbox::Mailbox;
use crate::mapping::Mapping;
use crate::ring::{EVENT_FRAME, MAILBOX_FRAME, Ring};

/// The collector keeps this file locked for as long as it listens.
pub(crate) const LISTENER_FILE: &str = "listener";
pub(crate) const RING_EXTENSION: &str = "ring";
const PAUSE: Duration = Duration::from_micros(200);
/// A collector that is busy for longer than this does not hold the program up.
const PATIENCE: Duration = Duration::from_secs(20);

/// An event is mostly numbers of a few bytes, for which a call of `memcpy` would be most of the cost.
struct Appender(Vec<u8>);

impl Flavor for Appender {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes.len() {
            ..=3 => bytes.iter().for_each(|&byte| self.0.push(byte)),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

pub struct Sender {
    ring: Mapping<Ring>,
    listener: File,
    stem: PathBuf,
    mailboxes: u32,
    frame: Vec<u8>,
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
            frame: Vec::with_capacity(1 << 16),
            abandoned: false,
        })
    }

    /// Waits while the ring is full, unless the collector has gone. An event of up to 64 KiB is
    /// sent without allocating, so a signal handler may send one.
    pub fn send(&mut self, event: &Event) {
        let frame = self.start_frame(EVENT_FRAME);
        if let Ok(frame) = postcard::serialize_with_flavor(event, Appender(frame)) {
            self.finish_frame(frame, &[]);
        }
    }

    /// Sends a launch that has no arguments as if it had these, which are copied only once.
    pub fn send_launch(&mut self, launch: Launch, arguments: &[u8]) {
        let frame = Appender(self.start_frame(EVENT_FRAME));
        let frame = postcard::serialize_with_flavor(&Event::Launch(launch), frame);
        // The event ends with their length.
        let frame = frame.and_then(|mut frame| {
            frame.pop();
            postcard::serialize_with_flavor(&arguments.len(), Appender(frame))
        });
        if let Ok(frame) = frame {
            self.finish_frame(frame, arguments);
        }
    }

    pub fn new_mailbox(&mut self) -> io::Result<Mailbox> {
        self.mailboxes += 1;
        let path = self.stem.with_extension(format!("mailbox{}", self.mailboxes));
        let mailbox = Mailbox(Mapping::create(&path)?);
        let mut frame = self.start_frame(MAILBOX_FRAME);
        frame.extend(path.file_name().unwrap_or_default().as_encoded_bytes());
        self.finish_frame(frame, &[]);
        Ok(mailbox)
    }

    /// Waits until the collector has acted on all that was sent, and `done` holds. The process's
    /// memory map is then still there for it to read.
    pub fn flush(&mut self, done: impl Fn() -> bool) {
        let (written, start) = (self.ring.written(), Instant::now());
        let handled = |ring: &Ring| ring.handled.0.load(Ordering::Acquire) >= written;
        while !(handled(&self.ring) && done()) && start.elapsed() < PATIENCE && self.pause() {}
    }

    fn start_frame(&mut self, tag: u8) -> Vec<u8> {
        let mut frame = std::mem::take(&mut self.frame);
        frame.clear();
        frame.extend([0, 0, 0, 0, tag]);
        frame
    }

    fn finish_frame(&mut self, mut frame: Vec<u8>, tail: &[u8]) {
        let length = (frame.len() + tail.len()) as u32 - 4;
        frame[..4].copy_from_slice(&length.to_le_bytes());
        for mut rest in [&frame[..], tail] {
            while !rest.is_empty() && !self.abandoned {
                match self.ring.write(rest) {
                    0 => _ = self.pause(),
                    count => rest = &rest[count..],
                }
            }
        }
        self.frame = frame;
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

    #[test]
    fn a_launch_arrives_with_the_arguments_that_were_sent_beside_it() {
        let session = tempfile::tempdir().unwrap();
        let mut collector = Collector::new(session.path()).unwrap();
        let mut sender = Sender::open(session.path()).unwrap();
        // Enough to go round the ring.
        for size in [0, 1, 127, 128, 4096].repeat(500) {
            let launch = Launch {
                id: size,
                call: Call { name: "cuLaunchKernel".into(), thread: 70_000, stack: 3 },
                kernel: 1,
                device: 0,
                stream: u64::MAX,
                grid: [300, 1, 1],
                block: [32, 1, 1],
                shared_bytes: 0,
                stack_limit: 1024,
                rewritten: false,
                arguments: Vec::new(),
            };
            let (arguments, mut got) = (Vec::from_iter((0..size).map(|it| it as u8)), Vec::new());
            sender.send_launch(launch.clone(), &arguments);
            collector.poll(|_, event| got.push(event)).unwrap();
            assert_eq!(got, [Event::Launch(Launch { arguments, ..launch })]);
        }
    }
}
