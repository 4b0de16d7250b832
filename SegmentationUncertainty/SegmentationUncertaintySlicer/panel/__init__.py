"""The panel: small sections around one core."""
