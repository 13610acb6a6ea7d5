"""Protects the kernel's objects from the strategies that hold references to them."""


class WriteOnce:
    """A public attribute can be assigned only once."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and hasattr(self, name):
            raise AttributeError(f"{type(self).__name__}.{name} is read-only")
        super().__setattr__(name, value)
