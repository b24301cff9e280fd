"""The search for example weights, around scikit-learn's estimators."""
