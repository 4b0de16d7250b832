"""DICOM: from the files of a folder to one stack of slices, and its voxels."""
