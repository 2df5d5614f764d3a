"""The one exception tree. Messages are safe to show: they hold no keys and no matched text."""


class SluicegateError(Exception):
    """Base of every error that Sluicegate raises on purpose."""


class InputError(SluicegateError):
    """A file, flag or request that cannot be used. Commands exit with 2."""


class ConfigError(InputError):
    """A configuration that cannot be used."""


class LimitError(InputError):
    """Input past a configured limit, which the message names."""


class DefenseError(SluicegateError):
    """A defense failed under `on_error: block`, so nothing more may pass."""


class StoreError(SluicegateError):
    """The store cannot be reached, read or written."""


class ModelError(SluicegateError):
    """A model call failed, or its reply broke the protocol.

    Attributes:
        status: The HTTP status, when the endpoint gave one.
        retry_after: Seconds that the endpoint asked us to wait.
    """

    def __init__(
        self, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def retryable(self) -> bool:
        """Whether the same call may succeed later."""
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500
