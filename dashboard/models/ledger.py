"""Reserved hours and the rates that price them."""

__all__: list[str] = []
