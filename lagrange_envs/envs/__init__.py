"""The Gymnasium front ends, single and batched, on one `Simulation`."""
