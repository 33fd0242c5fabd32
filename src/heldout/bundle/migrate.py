"""Copy a bundle into the newest format."""

import shutil
from pathlib import Path

import attrs

from heldout.bundle.folder import new_folder, refuse_existing, refuse_inside
from heldout.bundle.load import checked_contents, opening
from heldout.bundle.manifest import FORMAT_VERSION, changed
from heldout.bundle.write import finish, write_bundle, write_document
from heldout.kernel.documents import schema_of
from heldout.kernel.foreign import Format
from heldout.support.problem import ProblemError
from heldout.tables.parts import digest_of


def migrate(bundle: str | Path, out: str | Path) -> list[str]:
    """Write a copy with every document in its newest version, and give the changes made.

    Other files are copied byte for byte. Another tool's bundle becomes one of heldout's.
    """
    refuse_existing(out := Path(out))
    with opening(bundle) as (folder, manifest):
        refuse_inside(out, folder)
        if isinstance(manifest, Format):
            write_bundle(manifest.load(folder), out, {})
            return [f"evaluated the {manifest.name} bundle's predictions anew"]
        contents = checked_contents(folder, manifest)
        files, changes = dict(manifest.files), []
        with new_folder(out) as scratch:
            for name, entry in manifest.files.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                document = entry.schema and contents.documents[name.removesuffix(".json")]
                if entry.schema and schema_of(document).key != entry.schema:
                    files[name] = write_document(document, scratch / name)
                    changes.append(f"{name}: {entry.schema} to {files[name].schema}")
                elif digest_of(shutil.copyfile(folder / name, scratch / name)) != entry.sha256:
                    raise ProblemError(changed(name))
            newest = attrs.evolve(
                manifest,
                format_version=FORMAT_VERSION,
                files=files,
                migrations=(*manifest.migrations, *changes),
            )
            finish(newest, contents.documents.values(), scratch)
    return changes
