//! Launches and pools' blocks, of which a framework makes a thousand in a step. They travel as plain
//! words, since serialising them would be a quarter of the agent's work.

use cuvet_ledger::event::{Call, Event, Launch, Memory, Release};

use crate::ring::{BLOCK_FRAME, LAUNCH_FRAME, RELEASE_FRAME};

/// A frame's body is the call's three words, these words, the call's name and the tail.
pub struct Packed<'a, const WORDS: usize> {
    tag: u8,
    call: &'a Call,
    words: [u32; WORDS],
    tail: &'a [u8],
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// `arguments` stands for the launch's own.
pub fn launch<'a>(launch: &'a Launch, arguments: &'a [u8]) -> Packed<'a, 15> {
    let &Launch { kernel, device, shared_bytes, stack_limit, rewritten, .. } = launch;
    let ([id, id_high], [stream, stream_high]) = (halves(launch.id), halves(launch.stream));
    let ([gx, gy, gz], [bx, by, bz]) = (launch.grid, launch.block);
    #[rustfmt::skip]
    let words = [
        id, id_high, stream, stream_high, gx, gy, gz, bx, by, bz,
        kernel, device, shared_bytes, stack_limit, rewritten.into(),
    ];
    Packed { tag: LAUNCH_FRAME, call: &launch.call, words, tail: arguments }
}

pub fn block<'a>(
    call: &'a Call,
    address: u64,
    size: u64,
    device: u32,
    name: Option<&'a str>,
) -> Packed<'a, 6> {
    let ([address, address_high], [size, size_high]) = (halves(address), halves(size));
    let words = [address, address_high, size, size_high, device, name.is_some().into()];
    Packed { tag: BLOCK_FRAME, call, words, tail: name.unwrap_or_default().as_bytes() }
}

pub fn release(call: &Call, address: u64) -> Packed<'_, 2> {
    Packed { tag: RELEASE_FRAME, call, words: halves(address), tail: &[] }
}

impl<const WORDS: usize> Packed<'_, WORDS> {
    /// Gives `write` the whole frame, in parts.
    #[inline(always)]
    pub fn write_with(self, write: impl FnOnce([&[u8]; 6])) {
        let name = self.call.name.as_bytes();
        let call = [self.call.thread, self.call.stack, name.len() as u32].map(u32::to_le_bytes);
        let words = self.words.map(u32::to_le_bytes);
        let length = 1 + size_of_val(&call) + size_of_val(&words) + name.len() + self.tail.len();
        let length = (length as u32).to_le_bytes();
        write([&length, &[self.tag], call.as_flattened(), words.as_flattened(), name, self.tail])
    }
}

fn take_words<const WORDS: usize>(body: &mut &[u8]) -> Option<[u32; WORDS]> {
    let (words, _) = body.split_off(..4 * WORDS)?.as_chunks();
    Some(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
}

fn parts<const WORDS: usize>(mut body: &[u8]) -> Option<(Call, [u32; WORDS], Vec<u8>)> {
    let ([thread, stack, name_length], words) = (take_words(&mut body)?, take_words(&mut body)?);
    let name = str::from_utf8(body.split_off(..name_length as usize)?).ok()?;
    Some((Call { name: name.to_owned().into(), thread, stack }, words, body.to_vec()))
}

/// `None` if this is no packed frame.
pub fn unpack(frame: &[u8]) -> Option<Event> {
    Some(match frame {
        [LAUNCH_FRAME, body @ ..] => {
            let (call, words, arguments) = parts::<15>(body)?;
            let [id, id_high, stream, stream_high, gx, gy, gz, bx, by, bz, rest @ ..] = words;
            let [kernel, device, shared_bytes, stack_limit, rewritten] = rest;
            Event::Launch(Launch {
                id: whole(id, id_high),
                call,
                kernel,
                device,
                stream: whole(stream, stream_high),
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared_bytes,
                stack_limit,
                rewritten: rewritten != 0,
                arguments,
            })
        }
        [BLOCK_FRAME, body @ ..] => {
            let (call, [address, address_high, size, size_high, device, is_named], name) =
                parts(body)?;
            Event::Allocate {
                call,
                address: whole(address, address_high),
                size: whole(size, size_high),
                memory: Memory::PoolBlock,
                device,
                name: (is_named != 0).then_some(String::from_utf8(name).ok()?),
            }
        }
        [RELEASE_FRAME, body @ ..] => {
            let (call, [low, high], _) = parts(body)?;
            Event::Free { call, address: whole(low, high), size: None, how: Release::PoolBlock }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_is_cut_short_is_refused() {
        let (call, mut frame) = (Call { name: "pool".into(), thread: 1, stack: 2 }, Vec::new());
        release(&call, 512).write_with(|parts| frame = parts[1..].concat());
        assert!(unpack(&frame).is_some());
        assert!((0..frame.len()).all(|length| unpack(&frame[..length]).is_none()));
    }
}
