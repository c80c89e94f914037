"""Widens the ranges of `randomize` as training goes on."""

from stable_baselines3.common.base_class import BaseAlgorithm

from lagrange_envs.episode.distributions import narrowed

STAGES = 20


class Curriculum:
    """Each range grows in equal stages, from its value nearest the nominal one to its full width at `steps`."""

    def __init__(self, model: BaseAlgorithm, steps: int) -> None:
        assert model.env is not None
        self._model, self._venv, self._steps, self._stage = model, model.env, steps, -1
        self._ranges = self._venv.get_attr("options", 0)[0].randomize
        self._nominal = self._venv.get_attr("nominal_model", 0)[0].params

    def update(self) -> None:
        """Each env takes the new ranges at its next reset."""
        stage = min(STAGES * self._model.num_timesteps // self._steps, STAGES)
        if stage != self._stage:
            self._stage, share = stage, stage / STAGES
            ranges = {name: narrowed(draw, self._nominal[name], share) for name, draw in self._ranges.items()}
            self._venv.env_method("set_options", randomize=ranges)
