"""The hashers by name."""

from nearsight.hashing._itq import ITQ
from nearsight.hashing._lsh import LSH
from nearsight.hashing._sdh import SDH

HASHERS: dict[str, type[LSH | ITQ | SDH]] = {"lsh": LSH, "itq": ITQ, "sdh": SDH}
