"""The RPR arm."""
