"""A shopper's first words fit many products. The assistant asks whatever narrows them most, until one is left."""

from itertools import product
from tempfile import TemporaryDirectory

import polars as pl

from sizerun.assistant import Assistant

ATTRIBUTES = {
    "colour": ["Blue", "Red", "Black", "Green"],
    "fabric": ["Silk", "Linen", "Cotton"],
    "occasion": ["Wedding", "Beach", "Work"],
    "category": ["Dress", "Skirt", "Shirt"],
}


def main():
    catalog = pl.DataFrame(list(product(*ATTRIBUTES.values())), list(ATTRIBUTES), orient="row")
    catalog = catalog.with_columns(style=pl.concat_str(pl.all(), separator="-"), title=pl.col("category"))
    wanted = catalog.row(by_predicate=pl.col("style") == "Green-Linen-Beach-Dress", named=True)
    with TemporaryDirectory() as folder:
        Assistant.index(catalog, folder)
        dialog = Assistant.load(folder).start("a dress")
        while question := dialog.next_question():
            answer = next((option for option in question.options if option in wanted.values()), "no")
            print(question.text, "→", answer)
            dialog.answer(answer)
        print("Found", *dialog.best(1))
        return dialog.best(1)


if __name__ == "__main__":
    main()
