"""From held-out predictions to a report and its words."""
