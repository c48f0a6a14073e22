"""The four forests. Their constructors spell out every parameter, as scikit-learn requires."""

from typing import Any

from sklearn import ensemble
from sklearn.base import ClassifierMixin, RegressorMixin

from weald.estimators import parameters, trees
from weald.estimators.base import Probabilities
from weald.estimators.forest_base import Forest


@ensemble.RandomForestClassifier.register
class RandomForestClassifier(ClassifierMixin, Probabilities, Forest):  # type: ignore[misc]
    """A random forest of exact classification trees.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. "log_loss" is the same as "entropy".
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement. Otherwise it takes them all.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it. A callable is the metric to use.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    class_weight : dict, list of dict, {"balanced", "balanced_subsample"} or None, default=None
        A weight for each class. "balanced" gives every class the same total weight, and "balanced_subsample" does so
        within each tree's own rows.
    ccp_alpha : float, default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing.
    max_samples : int, float or None, default=None
        How many rows a tree draws, as a count or a share. None is as many as there are.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, in the order of the columns of `predict_proba`.
    estimators_ : list
        The trees, as estimators.
    oob_score_ : float
        With `oob_score`, the out-of-bag accuracy, or the metric that was given.
    oob_decision_function_ : ndarray
        With `oob_score`, each training row's out-of-bag probabilities.
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove. It favours columns with many values, which
        `importances` does not.
    model_ : Model
        The fitted trees, as `load` would return them.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    is_categorical_ : ndarray of bool or None
        Which columns are categories; None if none is.

    Examples
    --------
    >>> import weald
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = weald.RandomForestClassifier(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60]])
    array([0, 1])
    """

    _member = trees.DecisionTreeClassifier
    _parameter_constraints = parameters.FOREST | parameters.classification("balanced", "balanced_subsample")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())


@ensemble.RandomForestRegressor.register
class RandomForestRegressor(RegressorMixin, Forest):  # type: ignore[misc]
    """A random forest of exact regression trees.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    bootstrap : bool, default=True
        Whether each tree draws its rows with replacement. Otherwise it takes them all.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it. A callable is the metric to use.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    ccp_alpha : float, default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing.
    max_samples : int, float or None, default=None
        How many rows a tree draws, as a count or a share. None is as many as there are.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
    estimators_ : list
        The trees, as estimators.
    oob_score_ : float
        With `oob_score`, the out-of-bag R², or the metric that was given.
    oob_prediction_ : ndarray
        With `oob_score`, each training row's out-of-bag prediction.
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove. It favours columns with many values, which
        `importances` does not.
    model_ : Model
        The fitted trees, as `load` would return them.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    is_categorical_ : ndarray of bool or None
        Which columns are categories; None if none is.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]] * 10
    >>> y = [10, 10, 30, 30] * 10
    >>> model = weald.RandomForestRegressor(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict([[1], [8]])
    array([10., 30.])
    """

    _member = trees.DecisionTreeRegressor
    _parameter_constraints = parameters.FOREST | parameters.REGRESSION

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())


@ensemble.ExtraTreesClassifier.register
class ExtraTreesClassifier(ClassifierMixin, Probabilities, Forest):  # type: ignore[misc]
    """A forest of classification trees that draw their thresholds at random.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. "log_loss" is the same as "entropy".
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    bootstrap : bool, default=False
        Whether each tree draws its rows with replacement. Otherwise it takes them all.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it. A callable is the metric to use.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    class_weight : dict, list of dict, {"balanced", "balanced_subsample"} or None, default=None
        A weight for each class. "balanced" gives every class the same total weight, and "balanced_subsample" does so
        within each tree's own rows.
    ccp_alpha : float, default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing.
    max_samples : int, float or None, default=None
        How many rows a tree draws, as a count or a share. None is as many as there are.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, in the order of the columns of `predict_proba`.
    estimators_ : list
        The trees, as estimators.
    oob_score_ : float
        With `oob_score`, the out-of-bag accuracy, or the metric that was given.
    oob_decision_function_ : ndarray
        With `oob_score`, each training row's out-of-bag probabilities.
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove. It favours columns with many values, which
        `importances` does not.
    model_ : Model
        The fitted trees, as `load` would return them.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    is_categorical_ : ndarray of bool or None
        Which columns are categories; None if none is.

    Examples
    --------
    >>> import weald
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = weald.ExtraTreesClassifier(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60]])
    array([0, 1])
    """

    _member = trees.ExtraTreeClassifier
    _parameter_constraints = parameters.FOREST | parameters.classification("balanced", "balanced_subsample")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())


@ensemble.ExtraTreesRegressor.register
class ExtraTreesRegressor(RegressorMixin, Forest):  # type: ignore[misc]
    """A forest of regression trees that draw their thresholds at random.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    bootstrap : bool, default=False
        Whether each tree draws its rows with replacement. Otherwise it takes them all.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that did not draw it. A callable is the metric to use.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    verbose : int, default=0
        Above 0, `fit` shows its progress.
    warm_start : bool, default=False
        Whether the next `fit` keeps the trees and adds to them.
    ccp_alpha : float, default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing.
    max_samples : int, float or None, default=None
        How many rows a tree draws, as a count or a share. None is as many as there are.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.

    Attributes
    ----------
    estimators_ : list
        The trees, as estimators.
    oob_score_ : float
        With `oob_score`, the out-of-bag R², or the metric that was given.
    oob_prediction_ : ndarray
        With `oob_score`, each training row's out-of-bag prediction.
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove. It favours columns with many values, which
        `importances` does not.
    model_ : Model
        The fitted trees, as `load` would return them.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    is_categorical_ : ndarray of bool or None
        Which columns are categories; None if none is.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]] * 10
    >>> y = [10, 10, 30, 30] * 10
    >>> model = weald.ExtraTreesRegressor(n_estimators=10, random_state=0).fit(X, y)
    >>> model.predict([[1], [8]])
    array([10., 30.])
    """

    _member = trees.ExtraTreeRegressor
    _parameter_constraints = parameters.FOREST | parameters.REGRESSION

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())
