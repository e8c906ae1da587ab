"""The Claude client, with grounding checks and usage metering. `service.py` is the entry point."""
