"""What tidlcheck raises when a file or an argument cannot be used."""


class TidlcheckError(Exception):
    """A file or an argument cannot be used. The message is one line, written for the user."""


class ModelError(TidlcheckError):
    """The model file cannot be used."""


class UsageError(TidlcheckError):
    """An argument, or a file other than the model, cannot be used."""


class NotSimulated(UsageError):
    """The quantisation of this model, or under these options, cannot be simulated."""

    def __init__(self, path: object, why: str) -> None:
        super().__init__(f"{path}: {why}" if path else why)
        self.why = why
