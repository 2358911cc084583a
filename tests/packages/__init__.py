"""Tests of a release. A package, so that its conftest does not take the name of tests/e2e's."""
