import pytest


def run_crossplane(*a):
    pytest.skip("x")
