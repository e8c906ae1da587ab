from metricis.cli import main

main()
