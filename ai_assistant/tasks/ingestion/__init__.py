"""`protocol_ingestion`: from what was read in a protocol to proposed visits, forms, arms and criteria."""
