"""The files of Weka and OpenML, Stata, SPSS and SAS. Labelled values are read as their labels."""

import io
import re
import warnings
from typing import Any

import pandas as pd

from heldout.support.errors import InputError

_ARFF = re.compile(rb"(\s*%.*\n)*+\s*@relation\b", re.IGNORECASE)
_SAS = bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")


def binary_format(data: bytes, source: str) -> str | None:
    # Stata's older versions have no mark of their own.
    if data.startswith(b"<stata_dta>") or (source.lower().endswith(".dta") and b"\0" in data[:9]):
        return "Stata"
    if data.startswith((b"$FL2", b"$FL3")):
        return "SPSS"
    if data.startswith(b"HEADER RECORD*******LIB"):
        return "SAS transport"
    return "SAS" if data[12:32] == _SAS else None


def is_arff(data: bytes) -> bool:
    return bool(_ARFF.match(data))


def read_statistical(kind: str, data: bytes, source: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _read(kind, data)
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = f"{type(error).__name__}: {error!s:.200}"
        raise InputError(f"{source} cannot be read as {kind} ({cause}). Write it again.") from None


def _read(kind: str, data: bytes) -> Any:
    if kind == "ARFF":
        import arff

        loaded = arff.loads(data.decode())
        return pd.DataFrame(loaded["data"], columns=[name for name, _ in loaded["attributes"]])
    if kind == "Stata":
        return pd.read_stata(io.BytesIO(data))
    import pyreadstat

    if kind == "SPSS":
        return pyreadstat.read_sav(io.BytesIO(data), apply_value_formats=True)[0]
    read: Any = pyreadstat.read_sas7bdat if kind == "SAS" else pyreadstat.read_xport
    return read(io.BytesIO(data))[0]
