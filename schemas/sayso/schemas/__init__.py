"""What crosses a process boundary or is stored: outcomes, messages and templates."""
