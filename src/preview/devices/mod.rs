//! Devices that pods get by claim: which there are, which a claim asks for, and the search for some that are free.

pub mod allocator;
pub mod cel;
pub mod evaluate;
pub mod inventory;
mod requests;
mod store;

pub use inventory::DeviceId;
pub use requests::{Request, Requests};
pub use store::Devices;
