"""The errors that a user can put right."""


class InputError(ValueError):
    """Input refused. The message names the file, the cause and the remedy."""


class MissingPackageError(RuntimeError):
    """A method needs a package that is absent or broken. The message says how to repair it."""
