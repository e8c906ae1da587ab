"""Study designs: artifact schemas, versions, checks and exchange formats."""
