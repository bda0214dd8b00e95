"""What a run measures on held-out documents as it goes."""

from advtext.data.corpus import Corpus
from advtext.data.documents import Split
from advtext.settings import ClassifierSettings, TrainingSettings
from advtext.training.probing import Probe
from advtext.training.run_folder import Progress, rank
from advtext.training.scoring import Scorer

_CURVE_EXAMPLES = 500


class Validation:
    def __init__(self, settings: TrainingSettings, corpus: Corpus, scorer: Scorer) -> None:
        self._scorer, self._keeps_best, self._curve_epsilon = scorer, False, 0.0
        self._documents = corpus.documents(Split.VALID).sample(settings.validation_examples)
        self.is_possible = bool((self._documents.lengths > 1).any())
        if isinstance(settings, ClassifierSettings):
            self._keeps_best, self._curve_epsilon = settings.keep_best, settings.curve_norm_length
            self._probe = Probe(scorer.model)

    def record(self, progress: Progress) -> dict[str, float]:
        """Adds the metrics of this step to `progress`, and returns them."""
        self._scorer.class_weights = progress.class_weights
        metrics = self._scorer.metrics(self._documents, fit_blend=True)
        if self._curve_epsilon:
            sample = self._documents.sample(_CURVE_EXAMPLES).last(self._scorer.model.settings.num_timesteps)
            metrics |= self._probe.losses(sample, self._curve_epsilon)
        progress.blend = self._scorer.blend
        progress.validations.append({"step": progress.step, **metrics})
        return metrics

    def is_to_be_kept(self, progress: Progress) -> bool:
        return self._keeps_best and min(progress.validations, key=rank) is progress.validations[-1]
