"""Steps gymnax's CartPole-v1 as many times as each line of input says, and prints the seconds taken.

It imports nothing of this project, as gymnax pins an older Gymnasium and so has an environment of its own.
"""

import sys
import time

import gymnax
import jax
import numpy as np

SCAN_LENGTH = 16
count, scan = map(int, sys.argv[1:])
env, params = gymnax.make("CartPole-v1")
actions = np.random.default_rng(0).integers(0, 2, (61, count), np.int32)


@jax.jit
def step(carry, action):
    key, state = carry
    key, subkey = jax.random.split(key)
    observation, state, *results = jax.vmap(env.step, (0, 0, 0, None))(
        jax.random.split(subkey, count), state, action, params
    )
    return (key, state), (observation, *results[:2])


steps = jax.jit(lambda carry, sequence: jax.lax.scan(step, carry, sequence))
sequence = jax.device_put(actions[:SCAN_LENGTH])
carry = jax.random.key(1), jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.key(0), count), params)[1]
for line in sys.stdin:
    calls = -(-int(line) // SCAN_LENGTH) if scan else int(line)
    start = time.perf_counter()
    for index in range(calls):
        carry, results = steps(carry, sequence) if scan else step(carry, actions[index % len(actions)])
        jax.block_until_ready(results)
    print((time.perf_counter() - start) * int(line) / (calls * SCAN_LENGTH if scan else calls), flush=True)
