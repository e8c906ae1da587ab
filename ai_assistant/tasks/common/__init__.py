"""What the battery, linking and consent tasks share."""
