"""The pemwatch command: one thin module a subcommand."""
