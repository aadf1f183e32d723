//! The PyTorch operator that made a launch, read from the names in its stack.

use crate::symbols::{Frame, names};

/// The usual names of overloads that have no capital letter to give them away.
const OVERLOADS: [&str; 6] = ["_out", "_dtype_layout", "_dtype", "_dim", "_int", "_self"];

/// The innermost operator, and then the outermost or the node of a backward pass if that differs.
pub fn in_stack(frames: &[Frame]) -> Vec<String> {
    let functions = frames.iter().filter_map(|frame| frame.function.as_deref());
    // Demangling is slow, and PyTorch's names are long.
    let functions = functions.filter(|name| name.contains("4_ops") || name.contains("9generated"));
    let mut operators: Vec<_> = functions.filter_map(|name| named(&names::full(name))).collect();
    if operators.len() > 2 {
        operators.drain(1..operators.len() - 1);
    }
    operators.dedup();
    operators
}

/// Each operator is dispatched by `at::_ops::NAME_OVERLOAD::call`.
fn named(function: &str) -> Option<String> {
    if let Some(node) = function.strip_prefix("torch::autograd::generated::") {
        return node.strip_suffix("::apply").map(str::to_owned);
    }
    let (mut name, _) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    let is_overload = |&(at, _): &(usize, &str)| name[at + 1..].starts_with(char::is_uppercase);
    if let Some((at, _)) = name.match_indices('_').find(is_overload) {
        name = &name[..at];
    }
    for overload in OVERLOADS {
        name = name.strip_suffix(overload).unwrap_or(name);
    }
    Some(format!("aten::{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operators(functions: &[&str]) -> Vec<String> {
        let frame = |name: &&str| Frame { function: Some(name.to_string()), ..Frame::default() };
        in_stack(&Vec::from_iter(functions.iter().map(frame)))
    }

    #[test]
    fn operators_are_named_without_their_overloads() {
        for (function, name) in [
            ("_ZN2at4_ops11add__Tensor4callEv", "aten::add_"),
            ("_ZN2at4_ops15sum_dim_IntList10redispatchEv", "aten::sum"),
            ("_ZN2at4_ops8_to_copy4callEv", "aten::_to_copy"),
        ] {
            assert_eq!(operators(&["main", function, function]), [name]);
        }
    }

    #[test]
    fn the_innermost_and_the_outermost_are_named() {
        let stack = [
            "_ZN2at4_ops10gather_out4callEv",
            "_ZN2at4_ops12index_select4callEv",
            "_ZN5torch8autograd9generated18EmbeddingBackward05applyEv",
        ];
        assert_eq!(operators(&stack), ["aten::gather", "EmbeddingBackward0"]);
        assert_eq!(operators(&["_ZN4mine4_ops3add4callEv"]), [""; 0]);
    }
}
