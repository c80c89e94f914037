"""What a controller or a filter knows of its env: the task, and the model for each episode under way."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.models import with_values
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.episode.periodicity import periodic_joints
from lagrange_envs.errors import check_choice
from lagrange_envs.runtime.model import Model
from lagrange_envs.tasks import Task

Flags = NDArray[np.bool_]


class Connection:
    """`model` is "nominal", "true" or a Model."""

    def __init__(self, env: Any, model: Model | str) -> None:
        self.env, self.choice = unwrapped_env(env), model
        self.count: int = getattr(self.env, "num_envs", 1)
        self.model = self.chosen_model()
        """Each env has the parameters that were chosen when its episode began."""
        self.periodic = np.array(periodic_joints(self.task))

    @cached_property
    def task(self) -> Task:
        return self.env.task.definition

    def __getstate__(self) -> dict[str, Any]:
        """Without the task, whose equations are a module."""
        return {name: value for name, value in vars(self).items() if name != "task"}

    def chosen_model(self) -> Model:
        """What the choice of model stands for at present."""
        model, nominal = self.choice, self.env.nominal_model
        if not isinstance(model, Model):
            return self.env.model if check_choice("model", model, ("nominal", "true")) == "true" else nominal
        if model.equations is not nominal.equations or model.dt != nominal.dt:
            raise ValueError(f"model must have the env's system and dt, as in {nominal}; not {model}.")
        if model.values.shape[:-1] not in ((), (self.count,)):
            raise ValueError(f"model has parameters for {len(model.values)} envs, not {self.count}.")
        return model

    def restart(self, restarted: Flags) -> None:
        """Read the model again, for the envs that are flagged."""
        chosen = self.chosen_model()
        if chosen is self.model:
            return
        values = np.where(restarted[:, None], chosen.values, self.model.values)
        self.model = chosen if (values == chosen.values).all() else with_values(chosen, values)
