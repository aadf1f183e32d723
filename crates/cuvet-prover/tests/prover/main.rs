//! The prover, held to a model that runs every thread.

mod generated;
mod generator;
mod kernel;
mod model;
mod patterns;
