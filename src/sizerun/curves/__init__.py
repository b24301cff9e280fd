"""Size curves from sales that stock-outs have cut short."""

from sizerun.curves.backtesting.comparison import Backtest, backtest
from sizerun.curves.fit import Method, fit_curves
from sizerun.curves.result import Curves

__all__ = ["Backtest", "Curves", "Method", "backtest", "fit_curves"]
