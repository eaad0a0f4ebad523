"""A support vector machine with the parameters of scikit-learn's and a solver of its own."""

import sys
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC
from sklearn.utils import Tags, compute_class_weight

from .._utils._shared_work import shared_work
from ..core._blocks import Array, as_float
from ..core._sklearn import fit_context
from ..core._validation import check_table
from ._base import Classifier, training_weights
from ._svm_kernels import Kernel
from ._svm_pairs import Options
from ._svm_training import Solution, float32_limit, train
from ._svm_votes import Machine


class SVMClassifier(Classifier):
    """A support vector machine that solves the problem of `~sklearn.svm.SVC`, in less time.

    The parameters and defaults are those of ``SVC``, less ``probability``, which it deprecates.
    For probabilities, use ``CalibratedClassifierCV(SVMClassifier(), ensemble=False)``.

    Parameters
    ----------
    C : float, default=1.0
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
    degree : int, default=3
    gamma : {"scale", "auto"} or float, default="scale"
    coef0 : float, default=0.0
    shrinking : bool, default=True
    tol : float, default=0.001
    cache_size : float, default=200
        Training holds up to twice this many megabytes of the kernel in each thread, and this many
        more for all threads. A pair of classes whose kernel does not fit is solved in parts.
    class_weight : dict, "balanced" or None, default=None
    verbose : bool, default=False
    max_iter : int, default=-1
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
    break_ties : bool, default=False
    random_state : int, RandomState or None, default=None
        Has no effect on the result.

    Attributes
    ----------
    classes_, class_weight_, n_support_, support_vectors_, dual_coef_, intercept_, n_iter_ : ndarray
        As in ``SVC``.
    support_ : ndarray
        The places of the support vectors among the unmasked training rows.
    coef_ : ndarray of shape (n_pairs, n_bands)
        With the linear kernel only.
    gamma_ : float
    fit_status_ : int
        1 if the solver stopped at ``max_iter``, and otherwise 0.

    References
    ----------
    Chang and Lin, "LIBSVM: a library for support vector machines", ACM TIST 2, 2011.

    Fan, Chen and Lin, "Working set selection using second order information for training support
    vector machines", JMLR 6, 2005.

    Joachims, "Making large-scale SVM learning practical", Advances in Kernel Methods, 1999.

    Examples
    --------
    >>> import numpy as np
    >>> from sk_hsi import SVMClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> svm = SVMClassifier(C=10).fit(X, np.where(X[:, 0] > 0, "sound", "rot"))
    >>> svm.predict([[2, 0], [-2, 0]]).tolist()
    ['sound', 'rot']
    """

    _parameter_constraints = {
        name: rule for name, rule in SVC._parameter_constraints.items() if name != "probability"
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _choose_gamma(self, X: Array) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        variance = X.var() if self.gamma == "scale" else 1
        return float(1 / (X.shape[1] * variance)) if variance else 1.0

    def _row_weights(self, numbers: Array, weights: Array | None) -> Array:
        """Set ``class_weight_``, and return what multiplies ``C`` for each row."""
        self.class_weight_ = np.ones(len(self.classes_))
        if self.class_weight is not None:
            y = self.classes_[numbers]
            self.class_weight_ = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        weights = self.class_weight_[numbers] * (1 if weights is None else weights)
        empty = self.classes_[np.bincount(numbers, weights) <= 0]
        if len(empty):
            raise ValueError(f"The weights of class {empty[0]} are all zero or negative.")
        return weights

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:
        """Train on the rows that are not masked.

        Parameters
        ----------
        X : Pixels or array-like of shape (n_pixels, n_bands)
        y : array-like of shape (n_pixels,)
        sample_weight : array-like of shape (n_pixels,), optional

        Returns
        -------
        self
        """
        table, numbers = self._training_data(X, y)
        values = as_float(np.asarray(table, np.float64))
        if len(self.classes_) < 2:
            raise ValueError("SVMClassifier needs at least two classes, but y has 1 class.")
        precomputed = self.kernel == "precomputed"
        if precomputed and values.shape[0] != values.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {values.shape}.")
        self.gamma_ = 0.0 if precomputed else self._choose_gamma(values)
        weights = self._row_weights(numbers, training_weights(X, sample_weight))
        found = self._train(values, numbers, weights)
        self.support_ = found.support.copy()
        self.support_vectors_ = np.empty((0, 0)) if precomputed else values[found.support]
        self.n_support_ = np.bincount(numbers[self.support_], minlength=len(self.classes_))
        self.intercept_ = self._sign() * found.intercepts
        self.dual_coef_ = self._sign() * found.dual
        if self.kernel == "linear":
            # The solver saw centred rows.
            self.intercept_ -= np.einsum("ij,j->i", self.coef_, values.mean(axis=0))
        self.n_iter_ = found.n_iter.copy()
        self.fit_status_ = int(self.max_iter in self.n_iter_)
        if self.verbose:
            print(f"{self.n_iter_.sum()} iterations, {len(self.support_)} support vectors")
        if self.fit_status_:
            warnings.warn(
                f"Solver terminated early (max_iter={self.max_iter}). Scale the data, for example "
                "with StandardScaler, or raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _settings_but_C(self) -> list[object]:
        """Return the parameters other than ``C`` on which the solution depends."""
        kernel = [self.kernel, self.degree, self.gamma, self.coef0]
        return [
            *kernel,
            self.shrinking,
            self.tol,
            self.cache_size,
            self.class_weight,
            self.max_iter,
        ]

    def _train(self, X: Array, y: Array, weights: Array) -> Solution:
        """Solve for this ``C``, and on the same kernel for those that a search will ask for."""
        max_iter = sys.maxsize if self.max_iter == -1 else int(self.max_iter)
        cache_values = int(self.cache_size * 2**20 / 4)
        options = Options(float(self.tol), max_iter, bool(self.shrinking), cache_values)
        limit = float32_limit(X, weights, self._kernel(), self.tol)
        rough = limit >= self.C
        work = shared_work(self)
        Cs = {self.C}
        for step in work.steps:
            # Another step's parameters have not been checked yet.
            valid = isinstance(step.C, float | int) and 0 < step.C < np.inf
            if valid and step._settings_but_C() == self._settings_but_C():
                Cs.add(step.C)
        shared = sorted(C for C in Cs if (limit >= C) == rough)
        key = (self._kernel(), options, weights.tobytes(), *shared)
        solve = partial(train, X, y, weights, self._kernel(), shared, rough, options)
        return work.get(key, solve)[shared.index(self.C)]

    def _sign(self) -> int:
        """Return -1 for two classes, where scikit-learn reverses libsvm's decisions."""
        return -1 if len(self.classes_) == 2 else 1

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma_, self.degree, self.coef0)

    def _machine(self) -> Machine:
        vectors = self.support_ if self.kernel == "precomputed" else self.support_vectors_
        if self.kernel != "precomputed" and vectors.shape[1:] != (self.n_features_in_,):
            raise ValueError("The support vector machine is damaged: its vectors have other bands.")
        dual, intercepts = self._sign() * self.dual_coef_, self._sign() * self.intercept_
        return Machine(self._kernel(), vectors, self.n_support_, dual, intercepts)

    @property
    def coef_(self) -> Array:
        """The weight of each band for each pair of classes, with the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._sign() * self._machine().planes

    def decision_function(self, X: ArrayLike) -> Array:
        """Return a score for each class, or with ``"ovo"`` for each pair of classes.

        Two classes give one score, which is positive for the second.
        """
        table = np.asarray(check_table(self, X, reset=False))
        if len(self.classes_) == 2:
            return -self._machine().one_against_one(table)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._machine().one_against_one(table)
        return self._machine().one_against_rest(table)

    def predict(self, X: ArrayLike) -> Array:
        """Return the class that wins most pairs; of several, the first unless ``break_ties``."""
        table = np.asarray(check_table(self, X, reset=False))
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        break_ties = self.break_ties and len(self.classes_) > 2
        return self.classes_[self._machine().winners(table, break_ties)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
