"""Train a model inside each fold, and hand its predictions to the evaluation."""
