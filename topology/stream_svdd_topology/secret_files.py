"""Files that hold a password, a token or a key."""

from pathlib import Path

from stream_svdd.errors import UserError


def read_secret(path: str | Path, what: str) -> str:
    """An error names ``what`` and not the path, which may be the secret itself, given by mistake."""
    try:
        return Path(path).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UserError(f"cannot read the {what}: {cause}") from None
