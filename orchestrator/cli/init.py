from typing import Annotated

import typer


def command(
    unattended: Annotated[bool, typer.Option("--unattended", help="Hold no leaf for a blocking finding.")] = False,
    nightly: Annotated[bool, typer.Option("--nightly", help="Also install the nightly audit for Actions.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a settings file for this repository."""
    from orchestrator.commands.init import NIGHTLY, nightly_text, settings_text, write_new
    from orchestrator.core.loading import find_repository, settings_file

    root, _ = find_repository()
    file = settings_file(root)
    keep = nightly and file.exists() and not unattended
    files = {} if keep else {file: settings_text(root, unattended=unattended)}
    write_new(files | ({root / NIGHTLY: nightly_text()} if nightly else {}), force=force)
    if not keep:
        print(f"Wrote {file}:\n\n{files[file]}")
    if nightly:
        print(f"Wrote {root / NIGHTLY}. Its opening lines say which secrets it needs.")
    print("Check it, then run `orchestrator doctor`.")
