"""A slice of the random models; random_models.py runs any number."""

import pytest

from solving.random_models import Trial

SLICES = {"atoms": range(200), "disguised-atoms": range(200, 240), "disguised-learning": range(20)}


@pytest.mark.parametrize(("family", "seed"), [(family, seed) for family in SLICES for seed in SLICES[family]])
def test_the_status_and_the_value_are_clarabels(family, seed):
    assert Trial(family, seed).fault is None


@pytest.mark.slow
def test_a_model_whose_infimum_lies_at_infinity_inside_a_cone():
    trial = Trial("atoms", 999)
    assert (trial.reference, trial.fault) == ("optimal", None)


@pytest.mark.parametrize(("family", "seed"), [("learning", 307), ("atoms", 566)])
def test_an_exact_gap_suffices_where_all_terms_of_a_gradient_vanish(family, seed):
    assert Trial(family, seed).fault is None


def test_a_norm_below_a_negative_limit_is_infeasible_among_other_cones():
    trial = Trial("atoms", 1195)
    assert (trial.reference, trial.fault) == ("infeasible", None)


def test_an_idle_variable_in_huge_units():
    assert Trial("disguised-atoms", 17288).fault is None


@pytest.mark.parametrize("seed", [10770, 10842, 11380])
def test_the_one_equality_of_a_dense_quadratic_holds_closely(seed):
    assert Trial("learning", seed).fault is None
