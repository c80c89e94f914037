"""Starts episodes, inside a kernel."""

from typing import Any

from lagrange_envs.compiler.control import counting, if_any, when
from lagrange_envs.compiler.memory import Record
from lagrange_envs.compiler.random import Random, Stream, next_key
from lagrange_envs.envs.actuation import neutral_action
from lagrange_envs.envs.layouts import Status
from lagrange_envs.envs.scope import Scope
from lagrange_envs.ops import minimum, where
from lagrange_envs.physics.integrator import free_waves
from lagrange_envs.physics.stops import Stops
from lagrange_envs.physics.substeps import MAX_SUBSTEPS, needed_substeps


def begin_episode(scope: Scope, chosen: Any, request: Record | None = None) -> None:
    """Reset the `chosen` envs, to the state and goal in `request` where it has them."""
    task, settings, episode = scope.task, scope.settings, scope.episode

    def assign(record: Record, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(record, name, where(chosen, value, getattr(record, name)))

    assign(episode, key=next_key(episode.key))
    with if_any(settings.redraw > 0):
        assign(scope.plant, **_draw_plant(scope, chosen))
    with if_any(settings.retune > 0):
        for slot, value in enumerate(settings.next_tuning):
            scope.tuning.slots[slot] = where(chosen, value, scope.tuning.slots[slot])

    p, size = scope.params(), len(scope.equations.JOINTS)
    start = task.start(p, Random.stream(episode.key, Stream.EPISODE))
    if (len(start.q), len(start.qd), len(start.route)) != (size, size, task.route_size):
        raise ValueError(
            f"{type(task).__name__}.start must give {size} joint values, {size} rates and route_size numbers."
        )
    state, fixed_goal = [*start.q, *start.qd], [0.0] * 3
    if request:
        state, fixed_goal = where(request.has_state > 0, request.state, state), [request.has_goal, *request.goal]
    if task.route_size:
        assign(episode, route=start.route, fixed_goal=fixed_goal)
    q = Stops(scope.equations, p).clipped(state[:size])
    action = neutral_action(scope, q)
    assign(episode, q=q, qd=state[size:], steps=0.0, score=0.0, ended=0.0)
    assign(episode, waves=free_waves(scope.equations, q), effort=[0.0] * len(action), previous_action=action)
    with counting(settings.action_delay) as age:
        offset = age * len(action)
        scope.queue.write(where(chosen, action, scope.queue.read(len(action), offset)), offset)


def _draw_plant(scope: Scope, chosen: Any) -> dict[str, Any]:
    settings, key = scope.settings, scope.episode.key
    randomized, lowest, highest, values = settings.randomized, settings.lowest, settings.highest, []
    for index, nominal in enumerate(scope.nominal.params):
        # Each parameter has its own draw, so that randomizing another leaves it as it was.
        def draw(index: int = index) -> Any:
            random = Random.stream(key, Stream.PARAMS).skipped(index)
            return minimum(random.uniform(lowest[index], highest[index]), highest[index])

        values.append(when(randomized[index] > 0, draw, nominal))
    p = scope.equations.Params(*values)
    substeps = when(
        settings.fixed_substeps == 0,
        lambda: needed_substeps(scope.equations, p, settings.dt),
        settings.fixed_substeps,
    )
    scope.block.report(Status.TOO_STIFF, chosen & (substeps > MAX_SUBSTEPS))
    return {"params": values, "substeps": substeps}
