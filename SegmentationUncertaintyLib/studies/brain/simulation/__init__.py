"""What the labelled brains lack, painted into them: small lesions, cavities and blood."""
