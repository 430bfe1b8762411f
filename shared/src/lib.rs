//! picchu's resource types and every decision that it makes.
//!
//! Nothing here opens a connection, a file or a clock: facts and the time go in, and a verdict or
//! a plan comes out. The webhook and the plugin gather the facts and carry out the plans.
//!
//! Items hidden from this documentation are seams between picchu's own crates, not a public API.

#[doc(hidden)]
pub mod admission;
mod conditions;
#[doc(hidden)]
pub mod crd;
#[doc(hidden)]
pub mod duration;
pub mod helm;
#[doc(hidden)]
pub mod keys;
#[doc(hidden)]
pub mod names;
pub mod netpol;
#[doc(hidden)]
pub mod plan;
pub mod revision;
pub mod sample;
#[doc(hidden)]
pub mod settings;
#[cfg(test)]
mod testing;
mod text;

pub use plan::Requeue;
