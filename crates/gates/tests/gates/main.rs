//! The crate's behaviour through its public API.

mod cases;
mod diff;
mod environment;
mod explain;
mod observed;
mod plugins;
mod rules;
mod support;
