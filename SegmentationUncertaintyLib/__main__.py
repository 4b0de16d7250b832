import sys

from SegmentationUncertaintyLib.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
