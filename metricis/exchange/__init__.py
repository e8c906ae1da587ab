"""Import and export of designs. `formats` is the entry point; see docs/exchange.md."""
