"""Size charts, as shops keep them in spreadsheets."""
