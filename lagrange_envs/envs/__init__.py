"""The Gymnasium environments: options, the compiled step, and the single and batched front ends."""
