"""Findings, baselines and gates."""
