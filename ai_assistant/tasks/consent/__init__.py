"""`consent_config`: consents, their triggers, and the procedures that the consent leaves out."""
