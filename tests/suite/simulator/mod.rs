//! Tables for each part of the simulator, on clusters that are written out. None needs a control plane.

mod admission;
mod controllers;
mod devices;
mod evictions;
mod fields;
mod filters;
mod reports;
mod resilience;
mod scenarios;
mod scores;
mod sketch;
