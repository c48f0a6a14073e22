"""A pytest plugin that puts weald's classes in the place of scikit-learn's before its tests import them."""

import sklearn.ensemble
import sklearn.tree

import weald

for module in (sklearn.tree, sklearn.ensemble):
    for name in set(weald.__all__) & set(module.__all__):
        if name.endswith(("Classifier", "Regressor", "Forest", "Embedding")):
            setattr(module, name, getattr(weald, name))
