//! The functions that the driver gives every kernel.

use super::{Decoded, Decoder, invalid};
use crate::exec::code::{Place, Stop};
use crate::exec::lanes::lanes;
use crate::exec::run::{Context, printf};
use crate::exec::{CompileError, FaultKind};

const MAX_ASSERTION_TEXT: usize = 1 << 16;

/// Serves one lane.
type Service = Box<dyn Fn(&mut Context, usize, [u64; 5]) -> Result<u64, Stop> + Send + Sync>;

impl Decoder<'_, '_> {
    pub(super) fn service(
        &mut self,
        name: &str,
        arguments: &[Place],
        result: Option<Place>,
    ) -> Decoded {
        let (arity, service): (usize, Service) = match name {
            "vprintf" => (
                2,
                Box::new(|context, lane, [format, list, ..]| printf(context, lane, format, list)),
            ),
            "malloc" => (1, Box::new(|context, _, [size, ..]| Ok(context.memory.malloc(size)))),
            "cudaGraphSetConditional" => (2, Box::new(set_condition)),
            "free" => (1, Box::new(free)),
            "__assertfail" => {
                let call = self.line();
                (
                    5,
                    Box::new(move |context, lane, arguments| {
                        assertion_failed(context, lane, arguments, call.clone())
                    }),
                )
            }
            _ => return Err(CompileError::Unsupported(format!("the function `{name}`"))),
        };
        if arguments.len() != arity {
            return invalid(format!("`{name}` takes {arity} arguments"));
        }
        let arguments = arguments.to_vec();
        self.step(move |context, mask| {
            // Every lane is served before a fault ends the launch: each failed assertion prints.
            let mut outcome = Ok(());
            for lane in lanes(mask) {
                let mut values = [0; 5];
                for (value, &place) in values.iter_mut().zip(&arguments) {
                    *value = context.read_place((context.registers, place), lane)?;
                }
                match (service(context, lane, values), result) {
                    (Ok(bits), Some(place)) => {
                        context.write_place((context.registers, place), lane, bits)?
                    }
                    (Ok(_), None) => {}
                    (Err(stop), _) => outcome = Err(stop),
                }
            }
            outcome
        })
    }
}

fn free(context: &mut Context, lane: usize, [address, ..]: [u64; 5]) -> Result<u64, Stop> {
    if address == 0 || context.memory.free(address) {
        return Ok(0);
    }
    Err(context.fail(FaultKind::IllegalAddress(address), lane))
}

fn set_condition(
    context: &mut Context,
    lane: usize,
    [handle, value, ..]: [u64; 5],
) -> Result<u64, Stop> {
    if context.memory.set_condition(handle, value as u32) {
        return Ok(0);
    }
    Err(context.fail(FaultKind::IllegalAddress(handle), lane))
}

fn assertion_failed(
    context: &mut Context,
    lane: usize,
    arguments: [u64; 5],
    call: Option<(String, u32)>,
) -> Result<u64, Stop> {
    let [condition, file, line, function, _] = arguments;
    let mut text = |address| match address {
        0 => Ok(Vec::new()),
        _ => context.string(lane, address, MAX_ASSERTION_TEXT),
    };
    let (condition, file, function) = (text(condition)?, text(file)?, text(function)?);
    let [block, thread] =
        [context.block, context.thread(lane)].map(|[x, y, z]| format!("[{x},{y},{z}]"));
    let [expression, path] = [&condition, &file].map(|text| String::from_utf8_lossy(text).into());
    let kind = FaultKind::Assert { expression, file: path, line: line as u32, call };
    let line = format!(":{}: ", line as u32).into_bytes();
    let place = format!(": block: {block}, thread: {thread} Assertion `").into_bytes();
    let message = [file, line, function, place, condition, b"` failed.\n".to_vec()].concat();
    context.memory.assertion_failed(&message);
    Err(context.fail(kind, lane))
}
