"""The learner as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from id3gen.api.rules import Rules
from id3gen.api.training import train
from id3gen.reports.feature_importance import compute_column_contributions
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.score_scale import ScoreScale

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        _check_sample_weight,
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError("ID3Classifier needs scikit-learn: install id3gen[sklearn].") from error


class ID3Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Accepts DataFrames with text and missing values. The parameters are `id3gen.train`'s.

    After `fit`, `rules_` is the rule set, ready to `save` or `render`.
    """

    def __init__(
        self,
        *,
        classic: bool = False,
        compact: bool = False,
        boost: bool = False,
        scorecard: bool = False,
        bag: int | None = None,
        base_score: int = ScoreScale.base,
        base_odds: float = ScoreScale.odds,
        points_to_double: float = ScoreScale.points_to_double,
        policy: Any = None,
        split_first: str | None = None,
        gain_ratio: bool = False,
        ignore: Sequence[str] = (),
        include: Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        max_depth: int | None = None,
        min_rows: int | str | None = None,
        simplicity: float = 1.0,
        balanced: bool = False,
        costs: Mapping[Any, float] | None = None,
        positive: Any = None,
        monotone: Mapping[str, str] | None = None,
        codes: Mapping[str, Sequence[float]] | None = None,
        on_unknown: str = "impute",
        lookahead: int | None = None,
        sample: int | None = None,
    ) -> None:
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = self._validate_features(X, y=y, reset=True)
        target = _allocate_column_name(getattr(y, "name", None) or "class", frame)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(frame, labels)
        check_classification_targets(check_array(labels, ensure_2d=False, dtype=None))
        self.classes_ = np.unique(labels)
        frame[target] = labels
        options = self.get_params()
        if sample_weight is not None:
            options["weight"] = _allocate_column_name("weight", frame)
            frame[options["weight"]] = _check_sample_weight(sample_weight, frame)
        self.rules_ = Rules(train(frame, target, **options).ruleset)
        return self

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's fraction of the information gain, or of the variation in points.

        All are 0 if there is only one rule.
        """
        check_is_fitted(self)
        fractions = compute_column_contributions(self.rules_.ruleset)
        return np.array([fractions.get(name, 0.0) for name in self._feature_names])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class. If the rules abstain on a row, return objects, with None."""
        check_is_fitted(self)
        predictions = self.rules_.predict(self._validate_features(X))
        if predictions.hasnans:
            return np.array([None if pd.isna(label) else label for label in predictions], object)
        return np.asarray(predictions, dtype=self.classes_.dtype)

    @available_if(lambda model: model.boost or model.scorecard or model.bag)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the log-odds of `classes_[1]` or, with more classes, a column of them per class.

        They are shifted by the costs, so that the highest or positive value is the prediction.
        """
        check_is_fitted(self)
        ruleset = self.rules_.ruleset
        assert ruleset.points is not None
        points, names = ruleset.points, allocate_output_names(ruleset).scores
        inputs = self._validate_features(X)[[column.name for column in ruleset.inputs]]
        scores = self.rules_.score(inputs)[list(names)]
        values = scores.to_numpy(np.float64, na_value=np.nan)
        if points.class_cutoff is None:
            indexes = [ruleset.classes.index(label) for label in self.classes_.tolist()]
            offsets = np.array(points.class_offsets) - points.scale.base
            return np.asarray(((values + offsets) * points.scale.slope)[:, indexes])
        sign = 1 if ruleset.positive == self.classes_[1] else -1
        return np.asarray(sign * (points.class_cutoff - 0.5 - values[:, 0]) * points.scale.slope)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return a column per element of `classes_`, with NaN where the rules abstain."""
        check_is_fitted(self)
        probabilities = self.rules_.predict_proba(self._validate_features(X))
        # Indexing with the whole list would treat boolean classes as a row mask.
        return np.column_stack([probabilities[label] for label in self.classes_.tolist()])

    @property
    def _feature_names(self) -> list[str]:
        default_names = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default_names))

    def _validate_features(
        self, X: Any, reset: bool = False, **validation_options: Any
    ) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True, **validation_options)
        return pd.DataFrame(X).set_axis(self._feature_names, axis="columns")


def _allocate_column_name(requested: Any, frame: pd.DataFrame) -> str:
    """Return `requested` with underscores appended until no column of `frame` has that name."""
    name, existing_names = str(requested), {str(column).casefold() for column in frame.columns}
    while name.casefold() in existing_names:
        name += "_"
    return name
