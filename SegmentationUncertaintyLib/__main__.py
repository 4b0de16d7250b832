import sys

from SegmentationUncertaintyLib.cli.main import main

sys.exit(main())
