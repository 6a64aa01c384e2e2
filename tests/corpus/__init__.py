"""Implementations that are broken on purpose, each in one way.

From the top of the checkout, any Python one is a target:

    handlecheck test --impl python:tests.corpus.pools:OldestOfferIsTaken
"""
