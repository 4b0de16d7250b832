"""Fill the validation page's tables on cohorts.

python -m Scripts.cohorts DATA WORK
"""

import argparse
from pathlib import Path

from Scripts.cohorts.means import means_rows
from Scripts.cohorts.order import FILES, order_row
from Scripts.validation.page import fill_tables

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("work", type=Path)
arguments = parser.parse_args()
fill_tables({"order of review": [order_row(arguments.data, name, arguments.work) for name in FILES]})
fill_tables({"group means": list(means_rows(arguments.data, arguments.work))})
