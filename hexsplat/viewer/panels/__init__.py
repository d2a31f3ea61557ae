"""The side panel's tabs. Each reads the state and sends commands."""
