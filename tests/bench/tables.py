"""Results as Markdown tables, which read well in a terminal too."""

import statistics


def show(title, rows):
    """Each row is a dict, from a column's heading to its cell."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, *([str(row.get(heading, "")) for heading in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()


def spread(values, places=0):
    """The median, and the range if there is more than one."""
    values = list(values)
    median, low, high = (f"{pick(values):,.{places}f}" for pick in (statistics.median, min, max))
    return f"{median} ({low} to {high})" if len(values) > 1 else median
