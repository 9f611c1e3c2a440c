"""`segmill export`"""

from argparse import Namespace

from segmill.cli.terminal import paragraph, say, show_json
from segmill.delivery.audience import Audience
from segmill.flows.campaigns import run_export
from segmill.job import load_job
from segmill.runtime import records


def main(arguments: Namespace) -> None:
    given = {
        key: value
        for key in Audience.__annotations__
        if (value := getattr(arguments, key)) is not None
    }
    options = arguments.run, arguments.control, arguments.campaign
    done = run_export(load_job(arguments.config), arguments.output, Audience(**given), *options)
    if arguments.json:
        show_json(records.plain(done))
        return
    movers = f" who moved since {done.moved_since}" if done.moved_since else ""
    say(f"Wrote {done.rows:,} customers{movers}, as of {done.as_of}, to {done.output}.")
    if done.control_rows is not None:
        say(f"{done.control_rows:,} are marked is_control: leave them out of the campaign.")
    if effect := done.detectable:
        paragraph(
            f"Over {effect.days} days, this list can detect extra spend of about "
            f"{effect.spend:,.2f} per customer contacted, where {effect.expected_spend:,.2f} is "
            "expected without the campaign, or a purchase rate that is "
            f"{100 * effect.purchase_rate:.1f} points higher. "
            "A smaller effect will often not show. Measure it with `segmill lift`."
        )
    say(*done.notes)
