"""heldout workbench DIR"""

import click

from heldout.cli.text import printable
from heldout.support.errors import import_extra
from heldout.support.paths import user_path


@click.command("workbench")
@click.argument("folder", metavar="DIR", default=".")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option("--open", "launch", is_flag=True, help="Open the page in your browser.")
def command(folder: str, port: int, launch: bool) -> None:
    """Browse the bundles below DIR. The server only reads, and answers only this machine."""
    import_extra("flask", "workbench")
    from heldout.workbench.catalogue import Catalogue
    from heldout.workbench.server import HOST, listen

    catalogue = Catalogue(user_path(folder))
    server = listen(catalogue, port)
    catalogue.scan()
    address = f"http://{HOST}:{server.port}/"
    click.echo(f"Serving {printable(folder)} at {address} until you press Ctrl+C.")
    if launch:
        click.launch(address)
    server.serve_forever()
