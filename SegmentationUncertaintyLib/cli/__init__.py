"""The command line. Each subcommand is a thin wrapper on a public function."""
