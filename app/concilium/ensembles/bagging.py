"""Bagging (Breiman), with the class-dependent draws of Valdovinos and Sánchez."""

from concilium.ensembles.committee import Committee
from concilium.ensembles.members import Draw
from concilium.ensembles.parameters import BaggingParameters, parameters
from concilium.ensembles.resampling import Sampler
from concilium.ensembles.task import Task


@parameters
class Bagging(BaggingParameters, Committee):
    """Members fitted on independent subsamples, drawn with replacement."""

    def _draws(self, task: Task) -> list[Draw]:
        sampler = Sampler(task.y, self._size(task), self.resampling == "class_dependent")
        return [Draw.of(sampler.draw(task.rng), task.seed()) for _ in range(self.n_members)]
