mod ramps;
mod simulation;
mod verdicts;
mod world;
