"""Pages, pictures, tables and DICOM."""
