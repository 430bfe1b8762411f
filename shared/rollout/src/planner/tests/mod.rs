mod controller;
mod deletions;
mod gate;
mod invariants;
mod ramps;
mod simulation;
mod verdicts;
mod world;
