"""The four single trees. Their constructors spell out every parameter, as scikit-learn requires.

Each is registered with its namesake, so that it passes a tool's `isinstance` and inherits nothing.
"""

from typing import Any

from sklearn import tree
from sklearn.base import ClassifierMixin, RegressorMixin

from weald.estimators import parameters
from weald.estimators.tree_base import Tree, TreeProbabilities


@tree.DecisionTreeClassifier.register
class DecisionTreeClassifier(ClassifierMixin, TreeProbabilities, Tree):  # type: ignore[misc]
    """A classification tree (CART) that finds the exact best split at each node.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. "log_loss" is the same as "entropy".
    splitter : {"best", "random"}, default="best"
        "best" tries every threshold of a column, and "random" draws one.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    class_weight : dict, list of dict, "balanced" or None, default=None
        A weight for each class. "balanced" gives every class the same total weight.
    ccp_alpha : float or "cv", default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing, and "cv" chooses it by cross-validation.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.
    lookahead : int, default=0
        How many candidate splits to judge by the subtree that each leads to. 0 grows an ordinary greedy tree. It needs
        `max_depth` or `max_leaf_nodes`.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, in the order of the columns of `predict_proba`.
    tree_ : object
        The nodes, with the arrays of scikit-learn's `tree_`. It is read-only.
    ccp_alpha_ : float
        The strength that the tree was pruned with.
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
    >>> model = weald.DecisionTreeClassifier(max_depth=2).fit(X, y)
    >>> model.predict(X[[0, 60]])
    array([0, 1])
    """

    _parameter_constraints = parameters.TREE | parameters.classification("balanced")

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


@tree.DecisionTreeRegressor.register
class DecisionTreeRegressor(RegressorMixin, Tree):  # type: ignore[misc]
    """A regression tree (CART) that finds the exact best split at each node.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower.
    splitter : {"best", "random"}, default="best"
        "best" tries every threshold of a column, and "random" draws one.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None is no limit.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split, as a count or a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns each split chooses from: a count, a share, or a function of their number. None is all.
    max_leaf_nodes : int or None, default=None
        The most leaves in a tree, which then makes its best splits first. None is no limit.
    min_impurity_decrease : float, default=0.0
        The least that a split must take off the tree's weighted mean impurity.
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    ccp_alpha : float or "cv", default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing, and "cv" chooses it by cross-validation.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.
    lookahead : int, default=0
        How many candidate splits to judge by the subtree that each leads to. 0 grows an ordinary greedy tree. It needs
        `max_depth` or `max_leaf_nodes`.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.

    Attributes
    ----------
    tree_ : object
        The nodes, with the arrays of scikit-learn's `tree_`. It is read-only.
    ccp_alpha_ : float
        The strength that the tree was pruned with.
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
    >>> model = weald.DecisionTreeRegressor(max_depth=2).fit(X, y)
    >>> model.predict([[1], [8]])
    array([10., 30.])
    """

    _parameter_constraints = parameters.TREE | parameters.REGRESSION

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())


@tree.ExtraTreeClassifier.register
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that draws its thresholds at random.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. "log_loss" is the same as "entropy".
    splitter : {"best", "random"}, default="random"
        "best" tries every threshold of a column, and "random" draws one.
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
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    class_weight : dict, list of dict, "balanced" or None, default=None
        A weight for each class. "balanced" gives every class the same total weight.
    ccp_alpha : float or "cv", default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing, and "cv" chooses it by cross-validation.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.
    lookahead : int, default=0
        How many candidate splits to judge by the subtree that each leads to. 0 grows an ordinary greedy tree. It needs
        `max_depth` or `max_leaf_nodes`.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.

    Attributes
    ----------
    classes_ : ndarray
        The class labels, in the order of the columns of `predict_proba`.
    tree_ : object
        The nodes, with the arrays of scikit-learn's `tree_`. It is read-only.
    ccp_alpha_ : float
        The strength that the tree was pruned with.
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
    >>> model = weald.ExtraTreeClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


@tree.ExtraTreeRegressor.register
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that draws its thresholds at random.

    It is a drop-in for scikit-learn's class of the same name, and also takes frames with categories, dates and missing
    values.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower.
    splitter : {"best", "random"}, default="random"
        "best" tries every threshold of a column, and "random" draws one.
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
    random_state : int, RandomState or None, default=None
        The seed. Give a number to get the same model every time.
    ccp_alpha : float or "cv", default=0.0
        The strength of cost-complexity pruning. 0 prunes nothing, and "cv" chooses it by cross-validation.
    monotonic_cst : array-like of int or None, default=None
        For each column: 1 if predictions may only rise with it, -1 if they may only fall, and otherwise 0.
    categorical_features : "from_dtype", array-like or None, default="from_dtype"
        A frame's text and category columns are categories. Names, positions or a mask add more, and None allows none.
    text_features : "auto", array-like or None, default=None
        The columns of free text whose words to learn from, by name. "auto" takes those whose words help to predict the
        target, and None takes none.
    lookahead : int, default=0
        How many candidate splits to judge by the subtree that each leads to. 0 grows an ordinary greedy tree. It needs
        `max_depth` or `max_leaf_nodes`.
    n_jobs : int or None, default=None
        The number of threads: None is one, and -1 is one for each core. It never changes the result.

    Attributes
    ----------
    tree_ : object
        The nodes, with the arrays of scikit-learn's `tree_`. It is read-only.
    ccp_alpha_ : float
        The strength that the tree was pruned with.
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
    >>> model = weald.ExtraTreeRegressor(random_state=0).fit(X, y)
    >>> model.predict([[1], [8]])
    array([10., 30.])
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = None,
        lookahead: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        criterion = parameters.current_criterion(criterion)
        self._keep_parameters(locals())
