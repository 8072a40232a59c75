"""What a test is worth, in sentences and a table."""

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._fit.worth import WorthFigures
from gainwise._report.blocks import Block, Grid
from gainwise._report.text.money import priced


def worth_blocks(result: WorthFigures, *, full: bool) -> list[Block]:
    table = result._selector.segmentation.table
    price = table.money(result.price)
    verdict = {
        True: f"That beats its price of {price}.",
        False: f"That does not beat its price of {price}.",
        None: f"These cases cannot tell whether that beats its price of {price}.",
    }[result.beats_price]
    units = table.units
    net = table.money(units.total(result.worth.value - result.price))
    total = f" {units.at_volume}, measuring every case is worth about {net} after its price." * bool(units.cases)
    given = f"given {listed(map(quoted, result._known))}" if result._known else "with nothing else known"
    return [
        f"Measuring {listed(map(quoted, result.test))} is worth {priced(result.worth, table)} a case, {given}. "
        f"{verdict}{total}",
        f"It changes the action in {percent(result.changed)} of cases. The rule {table.earns(result.gain_without)} "
        f"a case without it, and {table.earns(result.gain_with)} with it, before the price. "
        f"No test can be worth more than knowing the true class: {result.ceiling}.",
        *(_segment_blocks(result, full=full) if len(result.segments) > 1 else ()),
        f"Measured by {result._method} on {counted(result.cases, 'case')}. {table.sentence()}",
    ]


def _segment_blocks(result: WorthFigures, *, full: bool) -> list[Block]:
    segmentation = result._selector.segmentation
    name = "at stake"
    legend = " (at stake: the value of knowing the class)"
    if segmentation.by_probability:
        name = f"P({segmentation.table.classes[1]})"
        legend = ""
    rows = [
        [
            segment.action,
            " to ".join(
                dict.fromkeys(map(percent if segmentation.by_probability else number, segmentation.span(segment)))
            ),
            percent(segment.share),
            number(segment.worth),
            "yes" if segment.measure else "no",
        ]
        for segment in result.segments
        if full or segment.measure
    ]
    header = ["action without it", name, "cases", "worth", "measure"]
    share = sum(segment.share for segment in result.segments if segment.measure)
    advice = "In no segment is the test worth its price."
    if share:
        marked = sum(segment.share * (segment.worth - result.price) for segment in result.segments if segment.measure)
        advice = (
            f"Measuring only the {percent(share)} of cases marked yes is worth {result.selective_net} a case "
            f"after the price. Measuring every case is worth {number(result.worth.value - result.price)}."
        )
        if number(marked) != number(result.selective_net.value):
            advice += " Those are cross-validated. The table's rows are optimistic, because the same cases chose them."
    grid = Grid(f"For which cases, by what is known before the test{legend}", header, rows)
    return [grid, advice] if rows else [advice]
