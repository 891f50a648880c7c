"""Errors that the user can act on. Any other exception is a bug."""


class UserError(ValueError):
    """A mistake in settings or data. The message names the cause and fits on one line."""


class ModelFileError(UserError):
    """A model file that cannot be used. Whichever model is serving carries on."""
