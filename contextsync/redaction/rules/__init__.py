"""The rules, one module for each place where secrets appear."""
