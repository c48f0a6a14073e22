"""weald outcomes, as a user runs it."""


def test_sensitivity_is_recall(run):
    rates = "80% --specificity 90% --base-rate 1%"
    assert run(f"outcomes --sensitivity {rates}")[:2] == (0, run(f"outcomes --recall {rates}").out)
