"""Write the schema files of the named documents from their classes.

    python tests/write_schemas.py summary review

Only for a version that has not been released: a released file never changes.
"""

import json
import sys
from pathlib import Path

from heldout.kernel.registry import registry

if __name__ == "__main__":
    for schema in registry().all("schema"):
        if schema.name in sys.argv[1:] and schema.document and isinstance(schema.source, Path):
            schema.source.parent.mkdir(exist_ok=True)
            schema.source.write_text(json.dumps(schema.derive(), indent=1) + "\n")
