"""Quality control: flags, risk and the verdict."""
