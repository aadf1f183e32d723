//! The ledger's rules, driven by the events that an agent would send.

mod calls;
mod fatal;
mod inside;
mod kernels;
mod refusals;
mod script;
