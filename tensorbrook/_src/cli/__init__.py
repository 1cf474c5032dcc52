"""The tensorbrook command."""
