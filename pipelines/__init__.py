"""What a person starts: the Dagster definitions, the command line and the demo."""
