from datetime import date, datetime

import pytest

from SegmentationUncertaintyLib.assess.change.dates import parse_date, scan_dates
from SegmentationUncertaintyLib.core.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "20240131", "2024/1/31", "2024.01.31", "31.01.2024", "31/1/2024", "1/31/2024"),
        *("31 Jan 2024", "31-JAN-2024", "January 31st, 2024", "31jan2024", " 2024-01-31T09:30:00+01:00 "),
        "2024年1月31日",
    ],
)
def test_dates_are_read_as_people_type_them(text):
    assert parse_date(text) == date(2024, 1, 31)


def test_a_date_is_ambiguous_only_if_its_readings_differ():
    assert parse_date("04/04/2024") == date(2024, 4, 4)
    assert parse_date("3 Aug 2024") == date(2024, 8, 3)
    with pytest.raises(InputError, match=r"'03/04/2024' is ambiguous.*2024-03-04 or 2024-04-03"):
        parse_date("03/04/2024")


@pytest.mark.parametrize(
    "text", ["", "yesterday", "2023-02-29", "31/01/24", "2024-13-01", "2024-01", "31012024"]
)
def test_what_is_no_date_is_refused_by_name(text):
    with pytest.raises(InputError, match=f"'{text}' is no date"):
        parse_date(text)


def test_dates_must_be_in_order_and_one_for_each_result():
    assert scan_dates([datetime(2024, 1, 2, 9), "2024-01-02"], 2) == [date(2024, 1, 2)] * 2
    with pytest.raises(InputError, match="2024-01-02 is given after 2024-05-01"):
        scan_dates(["2024-05-01", "2024-01-02"], 2)
    with pytest.raises(InputError, match="3 results but 2 dates"):
        scan_dates(["2024-01-02", "2024-05-01"], 3)
