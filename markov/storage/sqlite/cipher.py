"""Key SQLCipher connections, deriving the key once per salt instead of once per connection."""

import hashlib
import re
from contextlib import closing
from functools import cache
from pathlib import Path
from types import ModuleType

from markov.errors import StoreError
from markov.storage.sqlite.sql import Db, fetch_scalar

# SQLCipher 4's default key derivation: PBKDF2-HMAC-SHA512 with these parameters.
_KDF_ITERATIONS = 256_000
_KEY_BYTES = 32
# SQLCipher derives nothing from a key of this form: a raw key, optionally with an HMAC key and a salt.
_RAW_KEY = re.compile(r"[xX]'(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{96}|[0-9a-fA-F]{160})'")


def import_sqlcipher() -> ModuleType:
    try:
        from sqlcipher3 import dbapi2
    except ImportError:
        raise StoreError(
            "Encryption needs SQLCipher, which has builds up to Python 3.14. "
            "Add it the way you installed markov-bot: `pip install sqlcipher3`, "
            "`pipx inject markov-bot sqlcipher3`, or `uv tool install` again with `--with sqlcipher3`."
        ) from None
    driver: ModuleType = dbapi2
    return driver


def apply_key(db: Db, path: Path, passphrase: str) -> None:
    """Key `db`, an unused connection to `path`. The file also opens with `passphrase` in other programs."""
    is_raw = _RAW_KEY.fullmatch(passphrase)
    _set_key(db, passphrase if is_raw else _derive_raw_key(passphrase, _read_salt(path)))


def _read_salt(path: Path) -> str:
    """Return the salt of `path` in hex, or a random salt if the file is empty.

    SQLCipher reads it, because closing a file opened outside SQLite drops the process's POSIX locks on it.
    """
    with closing(import_sqlcipher().connect(path)) as db:
        _set_key(db, "unused")
        return str(fetch_scalar(db, "PRAGMA cipher_salt"))


@cache
def _derive_raw_key(passphrase: str, salt: str) -> str:
    key = hashlib.pbkdf2_hmac("sha512", passphrase.encode(), bytes.fromhex(salt), _KDF_ITERATIONS, _KEY_BYTES)
    return f"x'{key.hex()}{salt}'"


def _set_key(db: Db, key: str) -> None:
    db.execute("PRAGMA cipher_log_level = NONE")
    db.execute("PRAGMA key = '{}'".format(key.replace("'", "''")))
