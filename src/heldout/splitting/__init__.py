"""Folds that keep each unit whole, and the documents that store them."""
