//! The ways in: the driver's exported functions, and the ends of threads and of the process.

mod crash;
mod dispatch;
mod exit;
mod stale_access;
mod stale_io;
mod start;
mod table;
mod threads;
