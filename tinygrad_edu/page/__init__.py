"""Self-contained HTML pages: the stepper and the lab."""
