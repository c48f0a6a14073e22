"""A ridge model with one smooth effect for each column, for the trends and sums that trees learn slowly."""

from dataclasses import dataclass

import numpy as np

from weald.arrays import Array
from weald.model.trees import Trees
from weald.training.refined.losses import SquaredLoss
from weald.training.refined.parts import LOG_ODDS_STEP, Part, on_grid, own_folds, with_values
from weald.training.refined.problem import Problem
from weald.training.refined.steps import KNOTS, MOST_LEVELS, Steps, steps_of

# The sizes and penalties are set by judgement.
_ITERATIONS = 8  # of conjugate gradients
_MOST_TERMS = 400  # over all columns: the Gram matrix grows with its square
_MOST_ROWS = 2**17  # few enough for `_product` to be exact
_MOST_CELLS = 2**23  # of rows times terms
_TERM_STEP = 2.0**-8  # terms are multiples of this, so that their sums are exact
_WEIGHT_LEVELS = 16  # likewise, the roots of the weights are rounded to whole numbers up to this
_INTERCEPT = 16.0  # so large a term is hardly penalised
_TINY = 1e-300  # guards against a division by zero


def additive(problem: Problem, folds: Array, like: Trees, random: np.random.Generator) -> tuple[Part, Array]:
    """Fit one model for each fold. Return their mean, and each one's raw scores less the prior."""
    loss = problem.loss
    n_folds = int(folds.max()) + 1
    columns = _columns(problem)
    scores = np.zeros((n_folds, *loss.targets.shape))
    if not columns:
        return Part([], 1.0, scores[0]), scores
    tables = [on_grid(steps.terms, _TERM_STEP) for steps in columns]
    ends = np.cumsum([terms.shape[1] for terms in tables])
    most_rows = min(_MOST_ROWS, _MOST_CELLS // ends[-1])
    rows = np.sort(problem.bag(np.ones(len(folds), bool), random, most_rows))
    design = [terms.T.take(steps.of_row[rows], axis=1) for steps, terms in zip(columns, tables, strict=True)]
    own = loss.take(rows)
    ridge = _Ridge(np.vstack([*design, np.full(len(rows), _INTERCEPT)]), own, folds[rows], loss.prior, n_folds)
    coefficients = ridge.best(loss.usual_hessian)
    *slopes, intercepts = np.split(coefficients, ends, axis=2)
    scores += intercepts * _INTERCEPT
    trees = []
    for steps, terms, own_slopes in zip(columns, tables, slopes, strict=True):
        effects = np.einsum("fkt,st->fks", own_slopes, terms)
        scores += effects.take(steps.of_row, axis=2)
        values = effects.mean(axis=0)
        values = on_grid(values, LOG_ODDS_STEP) if len(values) > 1 else values
        trees.append(with_values(steps.tree(like, loss.weights), values, len(values) > 1))
    return Part(trees, 1.0, own_folds(scores, folds), intercepts.mean(axis=0) * _INTERCEPT), scores


def _columns(problem: Problem) -> list[Steps]:
    """Cut each column into steps. The more columns, the fewer terms each; none if there are too many columns."""
    schema = problem.ranked.data.schema
    most_steps = problem.loss.most_steps
    needs = np.full(len(schema.columns), KNOTS)
    needs[schema.categorical] = [len(schema.columns[j].categories) for j in schema.categorical]
    allowed = [most for most in range(1, MOST_LEVELS + 1) if np.minimum(needs, most).sum() <= _MOST_TERMS]
    if not allowed:
        return []
    found = problem.each(
        lambda j: steps_of(j, schema.columns[j], problem.matrix[:, j], most_steps, allowed[-1]), range(len(needs))
    )
    return [steps for steps in found if steps is not None]


@dataclass(frozen=True)
class _Ridge:
    """All the folds' models at once, by conjugate gradients with one preconditioner."""

    design: Array  # terms by rows: multiples of `_TERM_STEP`, up to 16
    loss: SquaredLoss
    folds: Array
    prior: Array
    n_folds: int

    def best(self, usual_hessian: float) -> Array:
        """Slopes, as folds by scores by terms, under the penalty that does best on the rows left out."""
        weights = self.loss.weights
        weighed = self.design * np.ceil(np.sqrt(weights / weights.max()) * _WEIGHT_LEVELS)
        training_share = 1 - 1 / self.n_folds
        gram = weighed @ weighed.T * (weights.max() / _WEIGHT_LEVELS**2 * training_share)  # exact, as in `_product`
        fits = [self._fit(gram, penalty, usual_hessian) for penalty in self.loss.ridge_penalties]
        return min(fits, key=lambda fit: self.loss.squared_error(own_folds(fit[1], self.folds)))[0]

    def _fit(self, gram: Array, penalty: float, usual_hessian: float) -> tuple[Array, Array]:
        """The slopes, and the raw scores that they give, by Polak and Ribière's method."""
        loss = self.loss
        root = _inverse_root(gram + penalty * np.eye(len(gram)))
        penalty *= usual_hessian
        weights = loss.weights * (self.folds != np.arange(self.n_folds)[:, None, None])
        raw = np.zeros((self.n_folds, *loss.targets.shape)) + self.prior
        slopes = np.zeros((*raw.shape[:2], len(gram)))
        direction = np.zeros_like(slopes)
        last_descent = np.zeros_like(slopes)
        last_size = np.ones((self.n_folds, 1, 1))
        for _ in range(_ITERATIONS):
            means = loss.means(raw)
            descent = _product((loss.targets - means) * weights, self.design.T) - penalty * slopes  # minus the gradient
            preconditioned = np.einsum("fki,ij->fkj", np.einsum("fkj,ij->fki", descent, root), root)
            momentum = np.maximum(_dot(preconditioned, descent - last_descent), 0) / last_size
            direction = preconditioned + direction * momentum
            last_descent = descent
            last_size = _dot(preconditioned, descent) + _TINY

            # One Newton step along the direction.
            change = _product(direction, self.design)
            hessian = _dot(change * weights, loss.hessian_times(means, change)) + penalty * _dot(direction, direction)
            length = _dot(descent, direction) / (hessian + _TINY)
            change *= length
            damping = loss.damping(change)
            slopes = slopes + direction * (length * damping)
            raw = raw + change * damping
        return slopes, raw


def _dot(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("fkn,fkn->f", one, other)[:, None, None])


def _product(numbers: Array, design: Array) -> Array:
    """Multiply `numbers` by `design`, with the same result on any number of threads.

    With the numbers rounded to 22 bits, no sum of 2**18 products is rounded, so their order does not matter.
    """
    step = 2.0 ** (np.frexp(max(numbers.max(), -numbers.min(), 1e-100))[1] - 22)
    whole = np.rint(numbers.reshape(-1, len(design)) * (1 / step))
    return np.asarray((whole @ design).reshape(*numbers.shape[:2], -1) * step)


def _inverse_root(matrix: Array) -> Array:
    """The inverse of the Cholesky factor."""
    root = np.zeros_like(matrix)
    for j, row in enumerate(matrix):
        known = np.einsum("ij,j->i", root[:j, :j], row[:j])
        root[j, j] = 1 / np.sqrt(max(row[j] - (known * known).sum(), 1e-9 * row[j]))
        root[j, :j] = np.einsum("i,ij->j", known, root[:j, :j]) * -root[j, j]
    return root
