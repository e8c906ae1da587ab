"""`battery_config`: from a form, a sentence, a plan or the protocol to a proposed battery."""
