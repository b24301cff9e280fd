"""Size curves from sales that stock-outs have cut short."""

from sizerun.curves.backtesting.comparison import Backtest, backtest
from sizerun.curves.fit import fit_curves
from sizerun.curves.overrides import override_curves
from sizerun.curves.result import Curves
from sizerun.curves.stock_outs import StockOuts, stockouts
from sizerun.settings.curves import Method

__all__ = ["Backtest", "Curves", "Method", "StockOuts", "backtest", "fit_curves", "override_curves", "stockouts"]
