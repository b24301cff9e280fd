"""What the demo's styles look like, and simple pictures of them."""

import io

import numpy as np
import polars as pl

COLOURS = {
    "Black": "#26282c",
    "White": "#f4f2ec",
    "Blue": "#2f6fc1",
    "Red": "#c8372f",
    "Green": "#3d8b55",
    "Yellow": "#edc531",
    "Pink": "#ee9bb6",
}
PATTERNS, OCCASIONS = ("Plain", "Striped", "Dotted"), ("Everyday", "Work", "Wedding", "Party")

# Each is the left half of an outline, on a grid of 100, unless it ends in None.
_OUTLINES: dict[str, list[tuple[int, int] | None]] = {
    "T-shirts": [(50, 22), (41, 15), (26, 19), (9, 37), (20, 47), (29, 39), (29, 86), (50, 86)],
    "Knitwear": [(50, 20), (41, 14), (25, 18), (7, 74), (18, 78), (29, 44), (29, 86), (50, 86)],
    "Jackets": [(50, 34), (42, 10), (36, 16), (22, 20), (8, 78), (20, 81), (28, 46), (27, 90), (49, 90), (50, 34)],
    "Dresses": [(50, 18), (43, 7), (36, 8), (38, 26), (40, 40), (20, 90), (50, 94)],
    "Skirts": [(50, 22), (35, 22), (34, 30), (16, 78), (50, 84)],
    "Jeans": [(50, 8), (32, 8), (28, 40), (27, 93), (43, 93), (50, 38)],
    "Trainers": [(8, 72), (9, 36), (22, 42), (38, 32), (60, 50), (86, 56), (93, 64), (92, 72), None],
    "Boots": [(20, 88), (22, 12), (52, 12), (53, 54), (82, 68), (88, 78), (87, 88), (42, 88), (36, 83), (35, 88), None],
    "Bras": [(50, 58), (31, 38), (30, 14), (26, 14), (25, 38), (14, 54), (8, 58), (8, 70), (32, 75), (50, 68)],
}
_NOUNS = {"Dresses": "Dress", "Knitwear": "Jumper", "T-shirts": "T-shirt", "Skirts": "Skirt", "Jackets": "Jacket"}
_NOUNS |= {"Bras": "Bra"}
_SIDE, _FINER = 240, 3


def dress_up(styles: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Give some `styles` (rows of `style` and `group`) a `colour`, `pattern`, `occasion` and `title`, at `random`."""
    kind = pl.col("group").replace(_NOUNS)
    drawn = styles.with_columns(
        colour=random.choice(list(COLOURS), styles.height),
        pattern=random.choice(PATTERNS, styles.height, p=[0.5, 0.25, 0.25]),
        occasion=random.choice(OCCASIONS, styles.height),
    )
    formal = pl.col("group").is_in(["Dresses", "Jackets"]) | (pl.col("occasion") != "Wedding")
    return drawn.with_columns(
        occasion=pl.when(formal).then("occasion").otherwise(pl.lit(OCCASIONS[0])),
        title=pl.concat_str(pl.col("pattern").replace("Plain", None), "colour", kind, separator=" ", ignore_nulls=True),
    )


def draw(group: str, colour: str, pattern: str) -> bytes:
    """A PNG of a garment of a `group`, in one of the `COLOURS` (`colour`) and of the `PATTERNS` (`pattern`)."""
    from PIL import Image, ImageDraw

    side, points = _SIDE * _FINER, [point for point in _OUTLINES[group] if point]
    points += [(100 - x, y) for x, y in reversed(points)] if _OUTLINES[group][-1] else []
    outline, cloth = (
        [(x * side / 100, y * side / 100) for x, y in points],
        Image.new("RGB", (side, side), COLOURS[colour]),
    )
    ink, pen, step = "#39414d" if colour in ("White", "Yellow") else "#f4f2ec", ImageDraw.Draw(cloth), side // 14
    for row, y in enumerate(range(0, side, step)):
        if pattern == "Striped":
            pen.line([(0, y), (side, y)], ink, step // 3)
        for x in range(row % 2 * step // 2, side, step) if pattern == "Dotted" else ():
            pen.circle((x, y), step / 6, ink)
    mask, picture = Image.new("L", (side, side)), Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(mask).polygon(outline, 255)
    picture.paste(cloth, mask=mask)
    ImageDraw.Draw(picture).line([*outline, *outline[:2]], "#39414d", side // 120, "curve")
    picture.reduce(_FINER).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
