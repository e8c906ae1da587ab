"""Studies, sites, members and their roles, study settings and signatures."""
