"""From a plan and its curves to the demand for each size of each style in each store."""
