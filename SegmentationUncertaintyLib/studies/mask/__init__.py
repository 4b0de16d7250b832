"""Any segmentation."""
