#!/usr/bin/env python3
from metricis.cli import main

if __name__ == "__main__":
    main()
