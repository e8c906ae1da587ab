"""The Claude-assisted step of protocol ingestion.

`pipeline.py` merges its verified answers with the parser's.

Does not import Django: `metricis extract --model` runs the same code.
"""
