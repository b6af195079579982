"""`sayso load`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.common import AsJson, print_json
from sayso.cli.serving import FIRST_METRICS_PORT, Role


def load(
    folder: Annotated[Path, typer.Argument(help="Holds enroll.csv and trials.csv.")],
    calls: Annotated[int, typer.Option(min=1, help="Calls in progress at once, on average.")] = 20,
    seconds: Annotated[float, typer.Option(min=1, help="How long new calls keep coming.")] = 30,
    url: Annotated[str | None, typer.Option(help="The gateway; by default SAYSO_URL, or this machine's.")] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(help="A worker's /metrics address; by default those of this machine's workers.")
    ] = None,
    seed: int = 0,
    as_json: AsJson = False,
) -> None:
    """Play real-time calls against a running gateway, with an admin key. Exits 1 if any was lost or duplicated."""
    import gc

    import uvloop

    from sayso.evaluation.folder import Folder
    from sayso.load.report import Report
    from sayso.load.run import run
    from sayso.load.script import plan
    from sayso.remote import AsyncClient
    from sayso.settings import Settings

    settings = Settings(url=url) if url else Settings()
    if metrics is None and settings.kafka:
        metrics = [f"http://127.0.0.1:{FIRST_METRICS_PORT + number}/metrics" for number in range(len(Role))]
    addresses = [f"{settings.url.rstrip('/')}/metrics", *(metrics or ())]
    script = plan(Folder.read(folder), calls, seconds, seed)

    async def test() -> Report:
        async with AsyncClient(settings.url) as client:
            return await run(client, script, addresses, lambda text: typer.echo(text, err=True))

    gc.freeze()  # a pause here would be counted against the service
    gc.set_threshold(10_000)
    report = uvloop.run(test())
    if as_json:
        print_json(report)
    else:
        print(report)
    raise typer.Exit(1 if report.lost or report.duplicated else 0)
