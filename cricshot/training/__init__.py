"""Fitting and scoring models."""
