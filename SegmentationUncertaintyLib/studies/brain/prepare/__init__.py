"""Raw or prepared head scans, to aligned and stripped ones on a working grid."""
