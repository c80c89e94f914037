"""PPO on the cart's swing-up in JAX alone: acting, the env and learning are one compiled program."""

import jax
import jax.numpy as jnp
import optax

import lagrange_envs

ENVS, STEPS, UPDATES, EPOCHS, MINIBATCHES = 128, 32, 250, 4, 8
DISCOUNT, SMOOTHING, CLIP = 0.99, 0.95, 0.2
SCALES = jnp.array([1.0, 1, 1, 2, 6])
"""Of x, the cosine and sine, and the two rates."""

env = lagrange_envs.make_functional("CartPendulum-v0", ENVS)
optimiser = optax.chain(
    optax.clip_by_global_norm(0.5), optax.adam(optax.linear_schedule(3e-3, 0, UPDATES * EPOCHS * MINIBATCHES))
)


def new_network(key):
    shapes, gains = ((5, 32), (32, 32), (32, 1)), (1.4, 1.4, 0.01)
    layers = zip(jax.random.split(key, 3), shapes, gains, strict=True)
    return [(jax.nn.initializers.orthogonal(gain)(key, shape), jnp.zeros(shape[1])) for key, shape, gain in layers]


def output(network, observation):
    x = observation / SCALES
    for weights, bias in network[:-1]:
        x = jnp.tanh(x @ weights + bias)
    return (x @ network[-1][0] + network[-1][1])[..., 0]


def log_density(params, observation, action):
    return jax.scipy.stats.norm.logpdf(action, output(params["actor"], observation), jnp.exp(params["spread"]))


def collect(params, state, observation, key):
    """A batch of experience with its advantages, and where the envs are afterwards."""

    def act(carry, noise):
        state, observation = carry
        action = output(params["actor"], observation) + jnp.exp(params["spread"]) * noise
        state, following, reward, terminated, truncated, info = env.step(state, action[:, None])
        # An episode that merely ran out of time would have gone on earning.
        target = 0.05 * reward + DISCOUNT * ~terminated * output(params["critic"], info["final_obs"])
        return (state, following), (observation, action, target, terminated | truncated)

    def look_back(later, step):
        advantage = step[0] + DISCOUNT * SMOOTHING * ~step[1] * later
        return advantage, advantage

    carry, (seen, actions, targets, ended) = jax.lax.scan(
        act, (state, observation), jax.random.normal(key, (STEPS, ENVS))
    )
    values = output(params["critic"], seen)
    _, advantages = jax.lax.scan(look_back, jnp.zeros(ENVS), (targets - values, ended), reverse=True)
    batch = seen, actions, log_density(params, seen, actions), advantages, values + advantages
    return carry, [part.reshape(STEPS * ENVS, *part.shape[2:]) for part in batch]


def loss(params, seen, actions, before, advantages, returns):
    ratio = jnp.exp(log_density(params, seen, actions) - before)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    return (0.5 * (output(params["critic"], seen) - returns) ** 2 - gain).mean()


@jax.jit
def train(key):
    def update(carry, key):
        (params, moments), envs = carry
        envs, batch = collect(params, *envs, key)

        def descend(learner, chosen):
            params, moments = learner
            changes, moments = optimiser.update(jax.grad(loss)(params, *(part[chosen] for part in batch)), moments)
            return (optax.apply_updates(params, changes), moments), None

        order = jnp.tile(jax.random.permutation(jax.random.fold_in(key, 1), STEPS * ENVS), EPOCHS)
        return (jax.lax.scan(descend, (params, moments), order.reshape(EPOCHS * MINIBATCHES, -1))[0], envs), None

    keys = jax.random.split(key, 3 + UPDATES)
    params = {"actor": new_network(keys[0]), "critic": new_network(keys[1]), "spread": jnp.zeros(())}
    return jax.lax.scan(update, ((params, optimiser.init(params)), env.reset(keys[2])), keys[3:])[0][0][0]


actor = train(jax.random.key(0))["actor"]
policy = jax.jit(lambda observation: output(actor, observation)[..., None])
policy.batched = True
report = lagrange_envs.evaluate("CartPendulum-v0", lambda env: policy, episodes=50)
print(report)
