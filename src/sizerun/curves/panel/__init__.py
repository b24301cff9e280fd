"""From a history to the arrays that the estimators read."""
